"""The values at which arithmetic goes wrong. Constants in kernels and inputs to them both come from here."""

from __future__ import annotations

import math
from collections.abc import Iterable
from functools import cache

import numpy as np

from ..oracles.dtypes import INTEGERS, DType

Number = int | float

# Just beside halfway between two floats, where rounding twice gives another answer than rounding once.
_ROUNDING_TRAPS = (
    *(2**11 + 1, 2**24 + 1, 2**24 + 3, 2**53 + 1, 2**53 + 3),
    *(2**power + 2 ** (power - 24) * odd + 2 - odd for power in (54, 60, 62, 63) for odd in (1, 3)),
)
_NARROWING_TRAPS = (1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-24, 1 + 3 * 2.0**-24, 65520.0, 2.0**128 - 2.0**103)
_HALVES = (0.5, 1.5, 2.5, 3.5, *(2.0**power + 0.5 for power in (9, 22, 24, 31, 51)))
_POWERS = tuple(
    2.0**power for power in (-150, -149, -126, -25, -24, -14, 0, 7, 8, 15, 16, 23, 24, 31, 32, 52, 53, 63, 64)
)
# Where `exp` overflows and underflows, and where reducing the argument of `sin` is hard.
_MATH_TRAPS = (math.pi / 2, math.pi, 88.72284, 709.782712893384, 745.1332191019411, 1e22)


@cache
def critical_values(dtype: DType) -> tuple[Number, ...]:
    """The most error-prone values of a type: so few that every pair of them turns up in random inputs."""
    if dtype.is_float:
        limits = np.finfo(dtype.numpy_name)
        tiny, huge = float(limits.smallest_subnormal), float(limits.max)
        return (0.0, -0.0, -0.0, -0.0, 1.0, -1.0, math.inf, -math.inf, math.nan, tiny, -tiny, huge, -0.5, 1.5)
    sign_bit = 1 << dtype.bits - 1
    return tuple(dtype.wrap(value) for value in (0, 1, -1, -1, sign_bit, sign_bit, sign_bit - 1, 2, dtype.bits))


@cache
def edge_values(dtype: DType) -> tuple[Number, ...]:
    if dtype.is_float:
        limits = np.finfo(dtype.numpy_name)
        own = (float(limits.smallest_subnormal), float(limits.smallest_normal), float(limits.max), 255.5, 127.5)
        magnitudes = _HALVES + _POWERS + _NARROWING_TRAPS + _MATH_TRAPS + own
        values = neighbours((sign * magnitude for magnitude in magnitudes for sign in (1, -1)), dtype).tolist()
        return (*dict.fromkeys(value for value in values if value and math.isfinite(value)), *critical_values(dtype))
    limits = [limit for narrower in INTEGERS for limit in (narrower.min, narrower.max)]
    near = [value + step for value in (*limits, 8, 16, 32, 64, 2**63 + 1024) for step in (-1, 0, 1)]
    traps = [sign * value for value in _ROUNDING_TRAPS for sign in (1, -1)]
    return (*dict.fromkeys(value for value in near + traps if dtype.min <= value <= dtype.max), *critical_values(dtype))


def neighbours(numbers: Iterable[Number], dtype: DType) -> np.ndarray:
    """Each number as the nearest value of a real type, with the value on either side of that."""
    if not dtype.is_float:
        whole = [int(number) for number in numbers if math.isfinite(number)]
        return np.array([dtype.wrap(number + step) for number in whole for step in (0, -1, 1)], dtype.numpy_name)
    with np.errstate(all="ignore"):
        values = np.array([float(number) for number in numbers]).astype(dtype.numpy_name)
        return np.concatenate([values, np.nextafter(values, -math.inf), np.nextafter(values, math.inf)])
