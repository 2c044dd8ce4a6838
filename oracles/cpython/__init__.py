"""The CPython oracle: a kernel becomes Python code that wraps and rounds at its types, and CPython runs it."""

from .mathmodes import LibmMath, PortableMath
from .meanings import MEANINGS, Meaning
from .operations import MathMode
from .oracle import Oracle, judge
from .probes import Event

__all__ = ["MEANINGS", "Event", "LibmMath", "MathMode", "Meaning", "Oracle", "PortableMath", "judge"]
