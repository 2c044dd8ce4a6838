"""Sources of choices. The generator makes every decision through one, and 0 is always the simplest answer."""

from __future__ import annotations

import random
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Generic, TypeVar

T = TypeVar("T")


class Weights(Generic[T]):
    """Options with their weights, simplest first."""

    def __init__(self, pairs: Iterable[tuple[T, float]]) -> None:
        kept = [(option, weight) for option, weight in pairs if weight > 0]
        self.options = [option for option, _ in kept]
        self.bounds = list(accumulate(weight for _, weight in kept))

    def with_more(self, pairs: Iterable[tuple[T, float]]) -> Weights[T]:
        """These options and those of `pairs`, whose weights are shares of the total so far."""
        own = zip(self.options, (high - low for low, high in pairwise([0, *self.bounds])), strict=True)
        return Weights([*own, *((option, share * self.bounds[-1]) for option, share in pairs)])


class Choices(ABC):
    @abstractmethod
    def below(self, count: int) -> int:
        """A number from 0 to `count - 1`."""

    def fraction(self) -> float:
        return self.below(256) / 256

    def part(self, build: Callable[[], T]) -> T:
        """Marks the choices that `build` makes as one part, which a shrinker may delete or swap with its like."""
        return build()

    def chance(self, probability: float) -> bool:
        return self.fraction() > 1 - probability

    def between(self, low: int, high: int) -> int:
        return low + self.below(high - low + 1)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def weighted(self, weights: Weights[T]) -> T:
        return weights.options[bisect_right(weights.bounds, self.fraction() * weights.bounds[-1])]

    def sample(self, options: Iterable[T], count: int) -> list[T]:
        left = list(options)
        return [left.pop(self.below(len(left))) for _ in range(min(count, len(left)))]


class RandomChoices(Choices):
    """A seeded generator. Only `random()` is used, because Python keeps its sequence the same in every version."""

    def __init__(self, seed: int | str) -> None:
        self._random = random.Random(seed).random

    def below(self, count: int) -> int:
        return int(self._random() * count)

    def fraction(self) -> float:
        return self._random()

    # These two are most of the generator's calls, so they skip the indirection.
    def chance(self, probability: float) -> bool:
        return self._random() > 1 - probability

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._random() * len(options))]


class ByteChoices(Choices):
    """Choices read from raw bytes, followed by zeros without end, so that every string of bytes is a case."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._position = 0

    def below(self, count: int) -> int:
        start = self._position
        self._position += ((count - 1).bit_length() + 7) // 8
        return int.from_bytes(self._data[start : self._position], "little") % count
