"""The one loop that runs reduction passes, with its cache and its budget. It knows nothing of kernels."""

import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Budget:
    """Limits on a reduction: `tests` bounds the work reproducibly; `seconds` is a backstop for candidates that hang."""

    tests: int = 2000
    seconds: float = 30.0
    batch: int = 16
    first_batch: int = 4


@dataclass(frozen=True)
class Pass(Generic[T]):
    """A reduction pass: it proposes smaller candidates, largest cuts first. `batch` scales how many are tested at once.

    One that `restarts` goes back to its first proposal after each success.
    """

    propose: Callable[[T], Iterable[T]]
    batch: int = 1
    restarts: bool = False


@dataclass(frozen=True)
class Space(Generic[T]):
    """What is being reduced. `admit(candidate, best)` gives the candidate, perhaps tidied, or None if it is invalid."""

    passes: Sequence[Pass[T]]
    simplicity: Callable[[T], Any]
    identity: Callable[[T], Hashable]
    admit: Callable[[T, T], T | None]


@dataclass(frozen=True)
class Reduction(Generic[T]):
    """The result of a reduction. `minimal` is False if the budget ran out before the passes did."""

    best: T
    tests: int
    minimal: bool


# Given candidates, simplest first, gives the position of the first that still fails.
FirstFailing = Callable[[Sequence[T]], int | None]


def minimize(start: T, space: Space[T], first_failing: FirstFailing[T], budget: Budget) -> Reduction[T]:
    """Runs the passes in turn until none of them finds anything simpler that still fails."""
    search = _Search(start, space, first_failing, budget)
    idle = position = 0
    while idle < len(space.passes) and not search.exhausted:
        idle = 0 if search.run(space.passes[position % len(space.passes)]) else idle + 1
        position += 1
    return Reduction(search.best, search.tests, not search.exhausted)


class _Search(Generic[T]):
    def __init__(self, start: T, space: Space[T], first_failing: FirstFailing[T], budget: Budget) -> None:
        self.best = start
        self.tests = 0
        self._space = space
        self._first_failing = first_failing
        self._budget = budget
        self._deadline = time.monotonic() + budget.seconds
        self._tried: set[Hashable] = set()

    @property
    def exhausted(self) -> bool:
        return self.tests >= self._budget.tests or time.monotonic() > self._deadline

    def run(self, pass_: Pass[T]) -> bool:
        """Runs a pass; True if it helped. After a success it resumes, as refused candidates would likely fail again."""
        before, cursor = self.best, 0
        while (cursor := self._improve(pass_, cursor)) is not None:
            pass
        return self.best is not before

    def _improve(self, pass_: Pass[T], cursor: int) -> int | None:
        candidates = self._candidates(pass_, cursor)
        # A batch shares the cost of starting the tools, but all of it after its first success is wasted.
        size = min(self._budget.first_batch, self._budget.batch)
        while not self.exhausted:
            batch = sorted(islice(candidates, min(size * pass_.batch, self._budget.tests - self.tests)))
            if not batch:
                break
            self.tests += len(batch)
            found = self._first_failing([candidate for _, _, candidate in batch])
            self._tried.update(self._space.identity(candidate) for _, _, candidate in batch[:found])
            if found is not None:
                self.best = batch[found][2]
                return 0 if pass_.restarts else min(position for _, position, _ in batch[found:])
            size = min(2 * size, self._budget.batch)
        return None

    def _candidates(self, pass_: Pass[T], cursor: int) -> Iterator[tuple[Any, int, T]]:
        space, best = self._space, self.best
        bound = space.simplicity(best)
        offered: set[Hashable] = set()
        for position, proposal in islice(enumerate(pass_.propose(best)), cursor, None):
            if self.exhausted:
                return
            candidate = space.admit(proposal, best)
            if candidate is None:
                continue
            identity, simplicity = space.identity(candidate), space.simplicity(candidate)
            if simplicity < bound and identity not in self._tried and identity not in offered:
                offered.add(identity)
                yield simplicity, position, candidate
