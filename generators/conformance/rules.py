"""The rules that the suite scores."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ...oracles.casefile import StoredCase


@dataclass(frozen=True)
class Rule:
    """A scored rule: `pinned` if Python, IEEE 754 or the specification fixes its results, open if we chose them."""

    name: str
    pinned: bool
    covers: str


@dataclass(frozen=True)
class Check:
    """One kernel with its inputs, made on demand. If it has no expected results, they are the oracle's."""

    name: str
    rule: str
    make: Callable[[], StoredCase]


_PINNED = {
    "integer-arithmetic": "+ - * // % / on one type, with every result in range",
    "bitwise": "& | ^ ~ on one type, and >> by a count in range",
    "float-arithmetic": "+ - * /, signs and abs, with zeros, subnormals, infinities and NaN",
    "float-floor-division": "// and % on floats",
    "float-constants": "a float operator with a constant operand",
    "comparisons": "every pair of integer types, and each float type",
    "selection": "min, max, and, or, not and the conditional expression on one type",
    "casts": "every cast whose result is in range, or wraps",
    "conversions": "stores that convert without a cast",
    "rounding": "round, floor, ceil and trunc to Int64, in range",
    "exact-math": "sqrt, floor, ceil, fabs, copysign, fmod and the predicates",
    "math-library": "the other math functions and float **, in the target's math mode",
    "branches": "if, elif, short circuits, chains and lazy arms",
    "loops": "while, range, break, continue, else and the loop variable",
    "assignment": "chained, tuple, augmented and walrus assignment, and their order of evaluation",
    "calls": "positional, keyword and default arguments, recursion, and kernels that call kernels",
    "constants": "module constants and literals",
    "arrays": "indexing, rows, shapes, iteration and local arrays",
    "aliasing": "arrays of an undecorated function that share memory",
    "layouts": "C, Fortran, reversed, stepped, zero-stride, offset, unaligned and empty arrays",
    "overlap": "a ufunc whose output overlaps an input",
    "subset": "constructs that the specification refuses, with its codes",
}
_OPEN = {
    "integer-wrapping": "+ - *, signs and abs past the type's limits",
    "integer-division-edges": "// and % by zero, and of the lowest value by -1",
    "integer-power": "** on integers",
    "integer-constants": "an integer operator with a constant operand",
    "shifts": "every pair of integer types, with counts out of range",
    "promotion": "every operator on every pair of different types, and arithmetic on Bool",
    "8-bit-pairs": "every operator on every pair of 8-bit values",
    "saturation": "floats cast or rounded to an integer type that cannot hold them",
    "nan-sign": "the sign of a NaN does not leak",
    "complex": "all that is done with complex numbers",
    "diagnostics": "invalid programs, with our own codes",
    "regressions": "faults that were found and fixed",
}

RULES = {name: Rule(name, name in _PINNED, covers) for name, covers in (_PINNED | _OPEN).items()}
