"""QBE does no loop optimization and has no conditional move, so these passes do that work for it."""

from ...passes.pairs import return_pairs_in_memory
from ..protocol import Pass, Target

TARGET = Target(frozenset())
LOOP_PASSES: tuple[Pass, ...] = ()
# Portable math holds a number to twice the precision as a pair.
LATE_PASSES = (Pass("pairs", return_pairs_in_memory),)
