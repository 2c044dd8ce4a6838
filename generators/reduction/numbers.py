"""Which numbers are simple, simpler ones to try, and numbers as expressions and as arrays."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ...oracles.dtypes import BOOL, FLOAT64, INT64, DType
from ...oracles.tree import Cast, Expr, Literal, MakeComplex

Number = bool | int | float | complex

_COST_OF_INFINITY = 12


def cost(value: Number) -> int:
    """How complex a number is, roughly in bits: 0 is simplest, then 1, -1, 2, …"""
    if isinstance(value, complex):
        return cost(value.real) + cost(value.imag)
    if isinstance(value, int):
        return 2 * abs(value).bit_length() + value.bit_count() + (value < 0)
    if math.isnan(value):
        return _COST_OF_INFINITY + 2
    negative = math.copysign(1.0, value) < 0
    if math.isinf(value):
        return _COST_OF_INFINITY + negative
    if value == 0:
        return int(negative)
    fraction, exponent = math.frexp(abs(value))
    digits = fraction.as_integer_ratio()[0].bit_length()
    return 2 * digits + 2 * abs(exponent - 1).bit_length() + (exponent < 1) + negative


def simpler(value: Number) -> list[Number]:
    """Numbers of the same Python type that cost less, cheapest first."""
    nearby = {repr(other): other for other in _nearby(value) if cost(other) < cost(value)}
    return sorted(nearby.values(), key=cost)


def _nearby(value: Number) -> Iterator[Number]:
    if isinstance(value, bool):
        yield False
    elif isinstance(value, complex):
        yield from (complex(real, value.imag) for real in _nearby(value.real))
        yield from (complex(value.real, imag) for imag in _nearby(value.imag))
    elif isinstance(value, int):
        yield from (0, 1, -1, 2, -2, 3, -value, value - 1)
        sign, size = (-1 if value < 0 else 1), abs(value)
        for shift in {1, size.bit_length() // 4, size.bit_length() // 2, max(size.bit_length() - 1, 0)}:
            yield from (sign * (size >> shift), sign * (size >> shift << shift), sign * (size & (1 << shift) - 1))
    else:
        yield from (0.0, 1.0, -1.0, 2.0, 0.5, 1.5, -1.5, 3.0, math.inf, -value)
        if math.isfinite(value):
            fraction, exponent = math.frexp(value)
            yield from (math.ldexp(fraction, exponent // 2), math.ldexp(fraction, 1), float(math.trunc(value)))
            for digits in (1, 2, 4, 8, 16, 24, 32, 44):
                yield math.ldexp(math.trunc(math.ldexp(fraction, digits)), exponent - digits)


def constant(dtype: DType, value: Number) -> Expr:
    """An expression of exactly this type and value."""
    if isinstance(value, complex) or dtype.is_complex:
        return MakeComplex(dtype, Literal(float(value.real)), Literal(float(value.imag)))
    literal = Literal(bool(value) if dtype.is_bool else float(value) if dtype.is_float else int(value))
    return literal if dtype in (BOOL, INT64, FLOAT64) else Cast(dtype, literal)


def array_from(values: Sequence[Number] | Number, dtype: DType) -> np.ndarray:
    return np.array(values, dtype.numpy_name)


def converted(array: np.ndarray, dtype: DType) -> np.ndarray:
    """The array converted to another type. A value that the type cannot hold becomes an arbitrary one."""
    if array.dtype.kind == "c" and not dtype.is_complex:
        array = np.real(array)
    with np.errstate(all="ignore"):
        if array.dtype.kind == "f" and dtype.is_integer:
            array = np.clip(np.nan_to_num(array.astype(np.float64)), -(2.0**62), 2.0**62).astype(np.int64)
        return np.asarray(array).astype(dtype.numpy_name)
