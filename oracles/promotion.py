"""The types of results. Each function gives None where the language refuses the operands."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from .dtypes import BOOL, COMPLEX128, FLOAT64, INT64, UINT64, DType, dtype_of
from .mathnames import FUNCTIONS, PREDICATES, TO_INTEGER
from .tree import BITWISE, SHIFTS, Expr, Literal, Unary


@cache
def promote(a: DType, b: DType) -> DType | None:
    if a.level > b.level:
        a, b = b, a
    if a.is_float and b.is_complex:
        return dtype_of("c", max(2 * a.size, b.size))
    if a.level < b.level:
        return b
    if a.kind == b.kind:
        return a if a.size > b.size else b
    signed, unsigned = (a, b) if a.is_signed else (b, a)
    return None if unsigned is UINT64 else dtype_of("i", max(signed.size, 2 * unsigned.size))


@cache
def binary_type(op: str, a: DType, b: DType) -> DType | None:
    whole = is_whole(a) and is_whole(b)
    if op in SHIFTS:
        return _as_number(a) if whole else None
    if op in BITWISE:
        return promote(a, b) if whole else None
    if op == "/" and whole:
        return FLOAT64
    if a.is_complex or b.is_complex:
        if op == "**":
            return a if is_whole(b) else None
        if op in ("//", "%"):
            return None
    common = promote(a, b)
    return common and _as_number(common)


def unary_type(op: str, a: DType) -> DType | None:
    """The result type of `-`, `+`, `~`, `not` or `abs` on this type; None if it is refused."""
    if op == "not":
        return BOOL
    if op == "~" and not is_whole(a):
        return None
    return _as_number(a.part if op == "abs" else a)


def compare_allowed(op: str, a: DType, b: DType) -> bool:
    return op in ("==", "!=") or not (a.is_complex or b.is_complex)


def converts(source: DType, target: DType) -> bool:
    """Whether an assignment, a store, an argument or a return needs no cast."""
    return source.level <= target.level


def casts(source: DType, target: DType) -> bool:
    return not source.is_complex or target.is_complex or target.is_bool


def math_type(module: str, name: str, args: Sequence[DType]) -> DType | None:
    if FUNCTIONS[module].get(name) != len(args) or any(arg.is_complex for arg in args):
        return None
    if name in PREDICATES:
        return BOOL
    if module == "math" and name in TO_INTEGER:
        return INT64
    return max((arg for arg in args if arg.is_float), key=lambda arg: arg.size, default=FLOAT64)


def literal_type(value: bool | int | float | complex) -> DType | None:
    if isinstance(value, bool):
        return BOOL
    if isinstance(value, int):
        return next((dtype for dtype in (INT64, UINT64) if dtype.min <= value <= dtype.max), None)
    return FLOAT64 if isinstance(value, float) else COMPLEX128


def literal_value(expr: Expr) -> bool | int | float | complex | None:
    """The value of a literal, counting a minus sign before an integer as part of it."""
    match expr:
        case Literal(value):
            return value
        case Unary("-", Literal(value)) if type(value) is int and value >= 0:
            return -value
    return None


def is_whole(dtype: DType) -> bool:
    """Whether the type is Bool or an integer."""
    return dtype.level <= 1


def _as_number(dtype: DType) -> DType:
    return INT64 if dtype is BOOL else dtype
