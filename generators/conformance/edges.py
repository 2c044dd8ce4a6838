"""The edge values of each type."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from ...oracles.dtypes import DType


def edge_values(dtype: DType) -> np.ndarray:
    """The edge values of a type: only a few dozen, so that every pair can be tried."""
    if dtype.is_complex:
        big, small = (float(limit) for limit in _float_limits(dtype.part)[-1::-3])
        parts = (0.0, -0.0, 1.0, -2.5, 0.1, small, big, math.inf, math.nan)
        return _distinct(dtype, [complex(real, imag) for real in parts for imag in parts[::2]] + [complex(3, -0.0)])
    if dtype.is_float:
        eps = float(np.finfo(dtype.numpy_name).eps)
        sizes = (0.0, 0.1, 0.5, 1.0, 1 + eps, 1 - eps / 2, eps / 2, 1.5, 2.0, 3.0, 7.0, 2 / eps, math.inf)
        return _distinct(dtype, [*_signed((*sizes, *_float_limits(dtype))), math.nan])
    bits = dtype.bits
    root = math.isqrt(dtype.max)
    counts = (bits - 1, bits, 32, 64, 256, (1 << 32) + 1)
    sizes = (0, 1, 2, 3, 7, root, root + 1, dtype.max // 2, dtype.max // 2 + 1, dtype.max - 1, dtype.max, -dtype.min)
    # These are the first integers that each float type has to round.
    return _distinct(dtype, [*_signed(sizes), *counts, 2049, (1 << 24) + 1, (1 << 53) + 1])


def conversion_values(dtype: DType) -> np.ndarray:
    """Hundreds of values for unary operations: the limits of every other type, and the ties between its values."""
    if dtype.is_complex:
        parts = conversion_values(dtype.part).tolist()
        return _distinct(dtype, [*edge_values(dtype).tolist(), *map(complex, parts, reversed(parts))])
    wholes = [(1 << power) + step for power in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0, 1)] + [65504, 65520]
    ties = [
        (1 << top) + (odd << top - kept)
        for kept in (11, 24, 53)
        for top in (kept, 15, 31, 62, 63)
        if top >= kept
        for odd in (1, 3)
    ]
    if not dtype.is_float:
        near = [whole + step for whole in wholes + ties for step in (-1, 0, 1)]
        return _distinct(dtype, [*edge_values(dtype).tolist(), *_signed(near)])
    halves = [
        whole + 0.5 for whole in (0, 1, 2, 3, 127, 128, 255, 32767, 2**22, 2**23 - 1, 2**31 - 1, 2**51, 2**52 - 1)
    ]
    tiny = [odd * 2.0**power for power in (-25, -150) for odd in (1, 3, 2047)] + [2.0**128 - 2.0**103]
    centres = _distinct(dtype, _signed(map(float, wholes + ties + halves + tiny)))
    with np.errstate(over="ignore", under="ignore"):
        beside = [np.nextafter(centres, np.array(end, dtype.numpy_name)) for end in (-math.inf, math.inf)]
    return _distinct(dtype, np.concatenate([edge_values(dtype), centres, *beside]).tolist())


def math_values(dtype: DType) -> np.ndarray:
    """The edge values, with those at which math functions overflow or change their method."""
    turns = [math.pi * quarters / 4 for quarters in (1, 2, 3, 4, 8, 4000)]
    sizes = (
        1e-300,
        1e-20,
        1e-8,
        0.3,
        0.75,
        0.999,
        2.718281828459045,
        10.0,
        22.0,
        27.0,
        88.8,
        709.7,
        710.4,
        745.2,
        1074.0,
    )
    return _distinct(dtype, [*edge_values(dtype).tolist(), *_signed((*turns, *sizes, 1e6, 1e22, 1e300))])


def _float_limits(dtype: DType) -> list[float]:
    info = np.finfo(dtype.numpy_name)
    least, normal = float(info.smallest_subnormal), float(info.smallest_normal)
    return [least, normal - least, normal, float(info.max)]


def _signed(sizes: Iterable[float]) -> list[float]:
    return [value for size in sizes for value in (size, -size)]


def _distinct(dtype: DType, values: Iterable[complex]) -> np.ndarray:
    fitting = [value for value in values if dtype.level > 1 or dtype.min <= value.real <= dtype.max]
    with np.errstate(over="ignore", under="ignore"):
        array = np.array(fitting, dtype.numpy_name)
    return np.array(list({item.tobytes(): item for item in array}.values()), dtype.numpy_name)
