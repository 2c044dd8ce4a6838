"""The public kit from which a compiler's target is written: a printer that is a table, callers, and batched builds."""

from .building import built_together, extension, imported, source_file
from .calls import direct, launched, looped
from .gaps import LEFT_TO_THE_BACKEND, NEGATIVE_DIVISION, only_in, operands_gap, power_above, signed_overflow
from .idiom import Idiom
from .module import print_kernel
from .target import TypedTarget

__all__ = [
    "LEFT_TO_THE_BACKEND",
    "NEGATIVE_DIVISION",
    "Idiom",
    "TypedTarget",
    "built_together",
    "direct",
    "extension",
    "imported",
    "launched",
    "looped",
    "only_in",
    "operands_gap",
    "power_above",
    "print_kernel",
    "signed_overflow",
    "source_file",
]
