"""Makes a failing case, or failing source text, as small as it can be while it still fails."""

from .cases import reduce_case
from .driver import Budget, Reduction
from .text import count_text_statements, reduce_text
from .watching import watches

__all__ = ["Budget", "Reduction", "count_text_statements", "reduce_case", "reduce_text", "watches"]
