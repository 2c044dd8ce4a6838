"""Changes to one point that may make it meet a precondition, built from the numbers that a failed test compared."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...oracles.dtypes import DType
from ..choices import Choices, Weights
from ..edges import Number

# Gives new values from the old ones, two hints, and a source of choices.
Change = Callable[[list[Number], Number, Number, Choices], list[Number]]


def _uniform(values: list[Number], low: Number, high: Number, choices: Choices) -> list[Number]:
    """As many uniform random numbers from `low` to `high` as there are values. For integers, `high` is left out."""
    if isinstance(values[0], int):
        return [math.ceil(low) + int(choices.fraction() * (high - low)) for _ in values]
    return [low + choices.fraction() * (high - low) for _ in values]


def between(values: list[Number], first: Number, second: Number, choices: Choices) -> list[Number]:
    return _uniform(values, min(first, second), max(first, second), choices)


def up_to(values: list[Number], bound: Number, _: Number, choices: Choices) -> list[Number]:
    return between(values, 0, bound, choices)


def above(values: list[Number], bound: Number, _: Number, choices: Choices) -> list[Number]:
    low = bound + isinstance(values[0], int)
    return _uniform(values, low, low + _spread(bound, choices), choices)


def below(values: list[Number], bound: Number, _: Number, choices: Choices) -> list[Number]:
    return _uniform(values, bound - _spread(bound, choices), bound, choices)


def _spread(bound: Number, choices: Choices) -> Number:
    return choices.pick((abs(bound) or 1, abs(bound) or 1, abs(bound) / 64 or 1, 8))


def equal(values: list[Number], hint: Number, *_: object) -> list[Number]:
    return [hint] * len(values)


def shifted(values: list[Number], first: Number, second: Number, _: Choices) -> list[Number]:
    """Adds `first - second` to the last value, which solves a linear equation whose two sides are the hints."""
    return [*values[:-1], values[-1] + first - second]


def nudged(values: list[Number], _: Number, __: Number, choices: Choices) -> list[Number]:
    return [value + choices.pick((-2, -1, 1, 2)) for value in values]


def multiple(values: list[Number], modulus: Number, _: Number, choices: Choices) -> list[Number]:
    return congruent(values, modulus, 0, choices)


def congruent(values: list[Number], modulus: Number, rest: Number, _: Choices) -> list[Number]:
    return [value + (rest - value) % (abs(modulus) or 1) for value in values]


def power_of_two(values: list[Number], *_: object) -> list[Number]:
    return [2 ** round(math.log2(max(abs(value), 1))) for value in values]


def absolute(values: list[Number], *_: object) -> list[Number]:
    return [abs(value) or 1 for value in values]


def ascending(values: list[Number], *_: object) -> list[Number]:
    return sorted(values)


def increasing(values: list[Number], _: Number, __: Number, choices: Choices) -> list[Number]:
    """Strictly increasing values that start at 0, as offsets and the edges of bins are."""
    return [0, *(n + step for n, step in enumerate(_uniform(values, 0, 1, choices)[1:], 1))]


def decreasing(values: list[Number], first: Number, second: Number, choices: Choices) -> list[Number]:
    return increasing(values, first, second, choices)[::-1]


def permutation(values: list[Number], _: Number, __: Number, choices: Choices) -> list[Number]:
    return sorted(range(len(values)), key=lambda _: choices.fraction())


def normalized(values: list[Number], *_: object) -> list[Number]:
    total = sum(map(abs, values)) or 1
    return [abs(value) / total for value in values]


_RANGES: dict[Change, float] = {up_to: 4, between: 3, above: 4, below: 2}
_EQUALITIES: dict[Change, float] = {equal: 5, shifted: 3, multiple: 3, congruent: 1.5, power_of_two: 1.5}
_WHOLE_ARRAY: dict[Change, float] = {ascending: 2, increasing: 2, decreasing: 1, permutation: 1, normalized: 1}
FOR_LENGTHS = Weights((_RANGES | _EQUALITIES | {nudged: 2}).items())
# One value for all would meet most bounds, but would test next to nothing. So it is kept for equations.
FOR_BOUNDS = Weights((_RANGES | {absolute: 2}).items())
FOR_EQUATIONS = Weights((_RANGES | _EQUALITIES).items())
FOR_ARRAYS = Weights((_RANGES | _WHOLE_ARRAY | {absolute: 2, multiple: 1, shifted: 0.5}).items())


def changed(array: np.ndarray, dtype: DType, change: Change, hints: Sequence[Number], choices: Choices) -> np.ndarray:
    """`array` after the change, with each value brought within its type."""
    part = dtype.part
    with np.errstate(all="ignore"):
        old = np.nan_to_num(array.ravel().view(part.numpy_name), posinf=1, neginf=-1).tolist()
        new = change(old if part.is_float else list(map(int, old)), hints[0], hints[1], choices)
        if not part.is_float:
            new = [int(min(max(value, part.min), part.max)) for value in new]
        return np.array(new, part.numpy_name).view(dtype.numpy_name).reshape(array.shape)
