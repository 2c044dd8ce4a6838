"""The elements of an input's arrays. Each function returns `count` values of a dtype.

An input has one kind of edge value, so that a rule against one kind costs no other.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from ....oracles.dtypes import BY_NUMPY_NAME
from ...choices import Choices, Weights
from ...edges import Number, critical_values, edge_values

Elements = Callable[[Choices, np.dtype, int], np.ndarray]

_DECIMALS = (0.1, 0.3, 0.7, 1.1, -0.1, 0.05, 0.15, -2.675, 1 / 3, 1e-9, 1 + 1e-6, 25.0, -15.0, 1e6 + 0.5)
# So few that NumPy's blocks of a long sum are exact.
_LONG_BITS = 14


def plain(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    """Returns small integers, or quarters up to 4. Few arrays have zeros, since they are no use as divisors."""
    if dtype.kind == "b":
        return _drawn(choices, (False, True), dtype, count)
    if dtype.kind == "c":
        return _by_parts(plain, choices, dtype, count)
    largest = choices.pick((16, 16, 4) if dtype.kind == "f" else (9, 9, 3))
    lowest = 0 if dtype.kind == "u" or choices.chance(0.25) else -largest
    has_zeros = choices.chance(0.2)
    pool = [each / 4 if dtype.kind == "f" else each for each in range(lowest, largest + 1) if each or has_zeros]
    return _drawn(choices, pool, dtype, count)


def long_constant(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    """Returns one value many times. Its errors do not cancel, so a sum that loses bits drifts."""
    if dtype.kind != "f":
        return np.full(count, np.iinfo(dtype).max if dtype.kind in "iu" else 1, dtype)
    return np.full(count, round(choices.pick(_DECIMALS[:4]) * 2**_LONG_BITS) / 2**_LONG_BITS, dtype)


def long_periodic(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    """Returns a run of plain values, over and over."""
    return np.resize(plain(choices, dtype, choices.between(50, 100)), count)


def _drawn(choices: Choices, pool: Sequence[Number], dtype: np.dtype, count: int) -> np.ndarray:
    return np.array([choices.pick(pool) for _ in range(count)], dtype)


def _by_parts(elements: Elements, choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    made = np.empty(count, dtype)
    for part in (np.real(made), np.imag(made)):
        part[:] = elements(choices, part.dtype, count)
    return made


def _among_plain(of_floats: Sequence[Number] | None, of_integers: Callable[[np.dtype], Sequence[Number]]) -> Elements:
    """Returns elements of which a few, many or all are special. With no `of_floats`, `of_integers` gives those too."""

    def elements(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
        if dtype.kind == "c":
            return _by_parts(elements, choices, dtype, count)
        pool = (False, True) if dtype.kind == "b" else (dtype.kind == "f" and of_floats) or of_integers(dtype)
        made, share = plain(choices, dtype, count), choices.pick((0.15, 0.15, 0.4, 0.4, 1))
        places = [place for place in range(count) if choices.chance(share)]
        made[places] = _drawn(choices, pool, dtype, len(places))
        return made

    return elements


def _ties(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    pool = [*plain(choices, dtype, choices.between(1, 2)).tolist(), *[0] * choices.between(0, 1)]
    return _drawn(choices, pool, dtype, count)


def _constant(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    return np.repeat(plain(choices, dtype, 1), count)


def _ordered(choices: Choices, dtype: np.dtype, count: int) -> np.ndarray:
    return np.sort(plain(choices, dtype, count))[:: choices.pick((1, -1))]


@cache
def _large(dtype: np.dtype) -> Sequence[int]:
    """Returns integers of which one fits, and the sum of two or three does not."""
    limits = np.iinfo(dtype)
    return [limit * part // 16 for limit in {limits.max, limits.min} - {0} for part in (7, 9, 13, 15)]


EDGES = Weights[Elements](
    [
        (_among_plain((math.nan,), _large), 4),
        (_among_plain((math.inf, -math.inf), lambda dtype: (np.iinfo(dtype).min, np.iinfo(dtype).max)), 3),
        (_among_plain((0.0,), lambda _: (0,)), 1.5),
        (_among_plain((-0.0,), lambda dtype: (1, -1) if dtype.kind == "i" else (1,)), 1.5),
        (_among_plain(_DECIMALS, lambda _: (5, 15, 25, 50, 64, 100)), 2.5),
        (_among_plain(None, lambda dtype: critical_values(BY_NUMPY_NAME[dtype.name])), 2),
        (_among_plain(None, lambda dtype: edge_values(BY_NUMPY_NAME[dtype.name])), 2),
        (_ties, 2),
        (_constant, 1.5),
        (_ordered, 1),
    ]
)
