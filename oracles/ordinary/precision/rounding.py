"""What is reported of a difference that rounding explains."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

# The distance between values that no count of last places relates: integers, lengths, a NaN and a number.
UNBOUNDED = 2**63 - 1


class Nearer(StrEnum):
    """Which side is nearer the true value."""

    PYTHON = "python"
    COMPILED = "compiled"
    NEITHER = "neither"
    UNKNOWN = "unknown"


_NEARER = {
    Nearer.PYTHON: "the Python is nearer the true value",
    Nearer.COMPILED: "the compiled function is nearer the true value",
    Nearer.NEITHER: "neither side is nearer the true value",
    Nearer.UNKNOWN: "which side is nearer the true value is not known",
}


@dataclass(frozen=True, slots=True)
class Rounding:
    """`ulps` is the largest distance, in last places of the expected value, rounded up. `evidence` is sentences."""

    ulps: int
    nearer: Nearer
    evidence: tuple[str, ...] = ()

    def __str__(self) -> str:
        size = f"up to {self.ulps:,} ULP{'s' * (self.ulps != 1)}"
        return f"{'more than ULPs can measure' if self.ulps == UNBOUNDED else size}, and {_NEARER[self.nearer]}"
