"""Whether an operation has one right result on its operands. What NumPy leaves open, a compiler may do otherwise."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ....oracles.ordinary.operations import INDEX, STORE
from .functions import SCALE, SORTS, Sort

_LARGEST_SIZE, _LARGEST_RANK = 2048, 4
LARGEST_EXPONENT = 64
# Exact values are multiples of 2 ** -_FRACTION_BITS. The rest of the mantissa is for their sums.
_FRACTION_BITS = {4: 8, 8: 16}
_MANTISSA_BITS = {4: 24, 8: 53}
_LARGEST_APPROXIMATE, _NEAREST_TIE = 100, 4e-3
_REORDERED = (Sort.SUMS, Sort.DOTS, Sort.MULTIPLIES)
_SCANS = ("cumsum", "nancumsum")
_MULTIPLYING = ("multiply", "square", "outer", "kron", "vander")
_APPROXIMATE_IF_COMPLEX = ("divide", "reciprocal", "absolute", "sign", "sqrt", "power", "mean", "nanmean", "average")
_COMPARING = ("isclose", "allclose", "histogram")
_ARITHMETIC = (
    *("add", "subtract", "floor_divide", "power", "negative", "absolute", "diff", "ediff1d", "ptp", "round"),
    *("builtins.round", *_MULTIPLYING),
)
_FILLING = ("full_like", "putmask", "put", "fill_diagonal", "insert", "select")
_TAKING_NUMBERS = ("where", "clip", "searchsorted", *_FILLING)
_CONVERTING = (STORE, "astype", "array", "asarray", "fill", "full", "sum", "cumsum", "int", *_FILLING)


class Invalid(Exception):
    """A statement has no one right result on an input, or is one to steer round."""


def require(condition: object, why: str) -> None:
    if not condition:
        raise Invalid(why)


def numbers_in(operands: Sequence[Any]) -> list[np.ndarray]:
    """Returns the arrays and scalars among some operands, all as arrays."""
    kinds = np.ndarray | np.number | np.bool | int | float | complex
    flat = (item for each in operands for item in (each if type(each) in (tuple, list) else (each,)))
    return [np.asarray(each) for each in flat if isinstance(each, kinds)]


def check_cost(name: str, operands: Sequence[Any]) -> None:
    """Raises Invalid, before an operation is done, if the values of its operands would make its result huge."""
    if name == "bincount":
        require(operands[0].max(initial=0) < _LARGEST_SIZE, "a large array")
    elif name in ("power", "left_shift") and type(operands[1]) is int:
        require(abs(operands[1]) <= LARGEST_EXPONENT, "a huge integer")


def check_operation(
    name: str, operands: Sequence[Any], result: Any, function: Callable[..., Any], is_rounded: bool = False
) -> None:
    """Raises Invalid unless `result` is the only right one. That of a write is the array that was written to.

    If it `is_rounded`, its last bits do not count.
    """
    if name in (INDEX, STORE):
        _check_subscript(name, operands)
    if name in _COMPARING:
        # Where they draw the line is rounded.
        _check_sum([each for each in numbers_in(operands) if each.dtype.kind in "fc"])
    if name == INDEX or not isinstance(result, np.ndarray | np.generic | int | float | complex):
        return
    require(type(result) is not int or abs(result) < 2**63, "an integer that compilers lack")
    given = numbers_in(operands[2:] if name == STORE else operands[1:] if SORTS.get(name) is Sort.WRITES else operands)
    made, sort = np.asarray(result), Sort.APPROXIMATE if is_rounded else SORTS.get(name, Sort.PLAIN)
    require(made.size <= _LARGEST_SIZE and made.ndim <= _LARGEST_RANK, "a large array")
    require(made.dtype.kind in "biufc" and made.dtype != np.float16, "a dtype that compilers lack")
    require(made.ndim or not isinstance(result, np.ndarray), "an array of no dimensions")
    if any(each.size > _LARGEST_SIZE for each in given):
        # No order of so many terms is sure to be exact. So NumPy must have the true value, as a pairwise sum may.
        return require(np.array_equal(function(*_widened(operands)), made), "NumPy's own rounding")
    if name in _TAKING_NUMBERS or isinstance(getattr(np, name, None), np.ufunc):
        _check_literals(operands)
    if made.dtype.kind in "iu":
        _check_integers(name, operands, given, made, function)
    if made.dtype.kind in "fc" or (sort in _REORDERED and any(each.dtype.kind in "fc" for each in given)):
        _check_floats(name, sort, given, made)
    if made.dtype.kind == "f" and sort in (Sort.SUMS, Sort.APPROXIMATE) and given[0].dtype.kind in "biu":
        require(np.allclose(function(*_widened(operands)), made, equal_nan=True), "overflow within NumPy")
    if name in ("copysign", "signbit"):
        require(not np.isnan(given[-1]).any(), "the sign of a NaN")


def check_exact(result: Any) -> None:
    """Raises Invalid unless a result is the same however the arithmetic that led to it is rearranged."""
    if (
        isinstance(result, np.ndarray | np.inexact | float | complex)
        and (made := np.asarray(result)).dtype.kind in "fc"
    ):
        require(np.isfinite(made).all() and not _has_negative_zero(made), "a value that need not be kept")
        _check_sum([made])
    elif isinstance(result, np.integer | int):
        require(abs(int(result)) < 2**53, "an integer that no float holds")


def _check_subscript(name: str, operands: Sequence[Any]) -> None:
    parts = operands[1] if type(operands[1]) is tuple else (operands[1],)
    if name == STORE and any(isinstance(part, np.ndarray) and part.dtype != bool for part in parts):
        places = np.arange(operands[0].size).reshape(operands[0].shape)[operands[1]]
        require(np.unique(places).size == places.size, "the order of stores to one element")


def _check_literals(operands: Sequence[Any]) -> None:
    for typed in operands:
        if isinstance(typed, np.ndarray | np.integer) and typed.dtype.kind in "iu":
            limits = np.iinfo(typed.dtype)
            require(all(limits.min <= x <= limits.max for x in operands if type(x) is int), "a number that is no fit")


def _check_integers(
    name: str, operands: Sequence[Any], given: Sequence[np.ndarray], made: np.ndarray, function: Callable[..., Any]
) -> None:
    limits = np.iinfo(made.dtype)
    if name in _CONVERTING or name == made.dtype.name:
        for floats in (each for each in given if each.dtype.kind == "f"):
            # So narrow that no sum of them leaves the range either.
            require(np.all((floats >= 0) | (limits.min < 0)), "a negative float as an unsigned integer")
            require(np.abs(floats, dtype=np.float64).sum() < limits.max / 2, "a float that no integer holds")
    if SORTS.get(name) is Sort.SUMS:
        require(np.abs(given[0], dtype=np.float64).sum() < limits.max, "overflow in some order")
    if name.endswith("_shift"):
        require(np.all((given[1] >= 0) & (given[1] < limits.bits)), "a shift by more than the width")
    if name == "left_shift":
        require(np.all(np.abs(given[0] * 2.0 ** given[1].astype(float)) < limits.max), "overflow")
    elif name in ("gcd", "lcm"):
        sizes = [np.abs(each, dtype=np.float64).max(initial=0) for each in given]
        require((np.prod(sizes) if name == "lcm" else max(sizes)) < limits.max, "overflow")
    elif name in _ARITHMETIC or SORTS.get(name) in _REORDERED:
        # NumPy does not warn when an array overflows. Wrapping moves a result by at least the type's whole range.
        with np.errstate(all="ignore"), contextlib.suppress(TypeError):
            true = np.asarray(function(*_widened(operands)), np.float64)
            require(np.all(np.abs(true - made) < 2.0 ** (limits.bits - 1)), "overflow")


def _widened(operands: Sequence[Any]) -> list[Any]:
    return [each.astype(np.float64) if isinstance(each, np.ndarray | np.generic) else each for each in operands]


def _check_floats(name: str, sort: Sort, given: Sequence[np.ndarray], made: np.ndarray) -> None:
    arrays = [each for each in given if each.ndim]
    if any(each.dtype.kind == "c" for each in (*given, made)):
        require(all(np.isfinite(each).all() for each in (*given, made)), "a complex infinity")
        require(name not in _APPROXIMATE_IF_COMPLEX or sort is Sort.APPROXIMATE, "complex rounding")
        # With a real factor, each part is rounded only once.
        if name in _MULTIPLYING and (name != "multiply" or all(each.dtype.kind == "c" for each in given)):
            _check_dot(given, made)
    if sort is Sort.ORDERS:
        zeros = np.concatenate([np.signbit(np.real(each)[each == 0]) for each in given if each.ndim or len(given) > 1])
        require(zeros.all() or not zeros.any(), "which zero is the larger")
        require(not (name.endswith("median") and any(map(_has_negative_zero, given))), "the sign of a sum of zeros")
    elif sort is Sort.SUMS:
        _check_sum(arrays, _width([made]))
        require(name in _SCANS or made.all() or not any(map(_has_negative_zero, arrays)), "the sign of a sum of zeros")
    elif sort is Sort.DOTS:
        require(all(np.isfinite(each).all() for each in arrays), "whether BLAS skips a zero")
        _check_dot(arrays, made)
        require(made.all() or all(each.all() for each in arrays), "the sign of a sum of zeros")
    elif sort is Sort.MULTIPLIES:
        _check_product(arrays[0], made)
    elif sort is Sort.APPROXIMATE:
        _check_approximate(name, given, made)
    elif name == "power":
        _check_sum([*given, made])
    elif name in ("round", "builtins.round") and len(given) > 1:
        require(np.all(np.abs(_finite_parts(given[0])) < 2**20), "how a large number is scaled")


def _check_approximate(name: str, given: Sequence[np.ndarray], made: np.ndarray) -> None:
    if not isinstance(getattr(np, name, None), np.ufunc):
        require(not any(np.any(np.abs(each) > _LARGEST_APPROXIMATE) for each in given), "what an algorithm cancels")
        require(not name.startswith("linalg") or np.isfinite(given[0]).all(), "what LAPACK does with a NaN")
        _check_sum(given)
    finite = _finite_parts(made)
    require(np.all(np.abs(finite) <= _LARGEST_APPROXIMATE), "an error that rounding does not hide")
    require(np.all(np.abs(finite * SCALE % 1 - 0.5) > _NEAREST_TIE), "an error that rounding does not hide")


def _width(arrays: Sequence[np.ndarray]) -> int:
    """Returns the bytes of the narrowest float that may be used for some arrays."""
    return min((np.real(each).itemsize for each in arrays if each.dtype.kind in "fc"), default=8)


def _finite_parts(array: np.ndarray) -> np.ndarray:
    parts = np.append(np.real(array), np.imag(array)) if array.dtype.kind == "c" else array
    return parts[np.isfinite(parts)].astype(np.float64)


def _whole(array: np.ndarray, fraction_bits: int) -> np.ndarray:
    """Returns the finite magnitudes as whole numbers of units. Raises Invalid if they are not that."""
    with np.errstate(all="ignore"):
        units = np.abs(_finite_parts(array)) * 2.0**fraction_bits
        require(np.all((units == np.rint(units)) & (units < 2.0**53)), "rounding that depends on the order")
    return units


def _check_sum(arrays: Sequence[np.ndarray], widest: int = 8) -> None:
    width = min(_width(arrays), widest)
    total = sum(_whole(each, _FRACTION_BITS[width]).sum() for each in arrays)
    require(total < 2.0 ** _MANTISSA_BITS[width], "rounding that depends on the order")


def _check_dot(arrays: Sequence[np.ndarray], made: np.ndarray) -> None:
    width = _width([*arrays, made])
    left, right = (_whole(each, _FRACTION_BITS[width] // 2) for each in (arrays[0], arrays[-1]))
    require(left.sum() * right.max(initial=0) < 2.0 ** _MANTISSA_BITS[width], "rounding that depends on the order")


def _check_product(array: np.ndarray, made: np.ndarray) -> None:
    require(array.dtype.kind != "c", "complex rounding")
    width = _width([array, made])
    units = _whole(array, _FRACTION_BITS[width]).astype(np.int64)
    units = units[units > 0]
    # The odd factors fill the mantissa, and the rest must not reach the end of the exponent.
    require(np.log2(units // (units & -units)).sum() < _MANTISSA_BITS[width], "rounding that depends on the order")
    require(np.abs(np.log2(units) - _FRACTION_BITS[width]).sum() < 120, "overflow that depends on the order")


def _has_negative_zero(array: np.ndarray) -> bool:
    parts = _finite_parts(array)
    return bool(np.signbit(parts[parts == 0]).any())
