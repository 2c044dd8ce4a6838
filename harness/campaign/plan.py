"""What a campaign judges, in rounds of chunks. Their sizes never depend on the number of workers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from ...generators import Constraints
from ...generators.ordinary.programs.programs import Program
from ...oracles.ordinary.calls import Call
from ...oracles.reach import calls_math
from ..engines import Engine
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Race, Task
from ..targets import Target, TargetSettings
from ..targets.base import dialect_of
from ..targets.registry import c_oracle
from ..triage.records import Cause, steering_round
from .focus import Focus

# Small chunks at first, so that every core starts at once and a shallow fault is soon steered round.
_FIRST_CHUNK, _LARGEST_CHUNK = 8, 48
_FEWEST_CHUNKS, _MOST_CHUNKS = 8, 128
_SMALL_CHUNK = 16

T = TypeVar("T", bound=Task | FunctionTask, covariant=True)


@dataclass(frozen=True, slots=True)
class Item(Generic[T]):
    """One kernel to judge. `origin` says where it came from, in words.

    `scratch` are calls whose files nothing else needs, and which can go unless it fails. `program` is what the
    task was made from, if that is a generated NumPy program.
    """

    origin: str
    task: T
    unoptimized: bool = False
    scratch: tuple[Call, ...] = ()
    program: Program | None = None


@dataclass(frozen=True, slots=True)
class TargetSet:
    """The targets that were asked for, and the C oracle in the math mode of each that has no dialect."""

    asked: tuple[Target, ...]
    oracles: tuple[Target, ...]

    @staticmethod
    def of(targets: Sequence[Target], settings: TargetSettings) -> TargetSet:
        modes = sorted({target.math for target in targets if not dialect_of(target)})
        return TargetSet(tuple(targets), tuple(c_oracle(mode, settings, targets) for mode in modes))

    @property
    def all(self) -> tuple[Target, ...]:
        return self.oracles + self.asked

    @property
    def names(self) -> list[str]:
        return [target.name for target in self.asked]

    def streams(self) -> list[TargetSet]:
        """Groups the targets that get the same kernels. One with a dialect goes alone, lest it narrow the rest."""
        shared = tuple(target for target in self.asked if not dialect_of(target))
        apart = [TargetSet((target,), ()) for target in self.asked if dialect_of(target)]
        return [TargetSet(shared, self.oracles), *apart] if shared else apart

    def steering(self, known: Sequence[Cause]) -> Constraints:
        """Returns what the generator must avoid for this set, which is one of the `streams`."""
        dialect = dialect_of(self.asked[0])
        return (dialect.steering if dialect else Constraints()) | steering_round(known, self.asked[0])

    def targets_for(self, item: Item) -> list[Target]:
        case = item.task.case if isinstance(item.task, Task) else None
        oracles = self.oracles if case is not None and calls_math(case.program) else self.oracles[:1]
        targets = dict.fromkeys((*oracles, *self.asked))
        return [target.unoptimized() if item.unoptimized else target for target in targets]


class Chunk(Protocol):
    """A picklable recipe for one batch of kernels."""

    def prepare(self, judge: Judge, targets: TargetSet) -> list[TargetSet]:
        """Starts the workers that it needs. Returns its share of a campaign's targets, grouped as `streams` are."""
        ...

    def items(self, stream: TargetSet, known: Sequence[Cause], judge: Judge) -> list[Item]:
        """Returns its kernels for one of those groups. Generated ones are steered round the `known` causes."""
        ...


Round = Sequence[Chunk]


@dataclass(frozen=True, slots=True)
class Generated:
    engine: Engine
    seed: int
    start: int
    count: int
    focus: Focus | None = None
    race: Race | None = None

    def prepare(self, judge: Judge, targets: TargetSet) -> list[TargetSet]:
        judge.start(targets.all)
        return targets.streams()

    def items(self, stream: TargetSet, known: Sequence[Cause], judge: Judge | None = None) -> list[Item[Task]]:
        avoid = stream.steering(known)
        if judge and judge.runs_workgroups(stream.asked):
            avoid = replace(avoid, subgroup_sizes=judge.subgroup_sizes(stream.asked))
        which = self.seed, self.start, self.count, avoid
        trials = self.focus.trials(judge, stream.asked, *which) if self.focus and judge else self.engine.trials(*which)
        return [
            Item(
                f"seed {self.seed}, kernel {index} ({trial.origin})",
                Task(trial.case, trial.source, refusal=trial.refusal, race=None if trial.passes_off else self.race),
                trial.passes_off,
            )
            for index, trial in enumerate(trials, self.start)
        ]


def small_round(chunks: Round) -> tuple[list[Chunk], list[Chunk]]:
    """Splits a round into a few small chunks from its front, and the rest."""
    taken, rest = [], list(chunks)
    while rest and len(taken) < _FEWEST_CHUNKS:
        first = rest.pop(0)
        if isinstance(first, Generated) and first.count > _SMALL_CHUNK:
            rest.insert(0, replace(first, start=first.start + _SMALL_CHUNK, count=first.count - _SMALL_CHUNK))
            first = replace(first, count=_SMALL_CHUNK)
        taken.append(first)
    return taken, rest


def generated_rounds(
    engine: Engine,
    seed: int,
    kernels: int | None,
    shard: int = 0,
    shards: int = 1,
    focus: Focus | None = None,
    race: Race | None = None,
) -> Iterator[Round]:
    for ranges in index_rounds(kernels, shard, shards, _SMALL_CHUNK if race else _LARGEST_CHUNK):
        yield [Generated(engine, seed, indices.start, len(indices), focus, race) for indices in ranges]


def index_rounds(
    kernels: int | None, shard: int = 0, shards: int = 1, largest: int = _LARGEST_CHUNK
) -> Iterator[list[range]]:
    """Rounds of ranges that cover the first `kernels` indices, or go on for ever. Shards take turns at the ranges."""
    largest = largest if kernels is None else min(largest, max(1, kernels // (_FEWEST_CHUNKS * shards)))
    start = 0
    for number in itertools.count():
        size = min(_FIRST_CHUNK << min(number, 8), largest)
        end = start + size * shards * min(_MOST_CHUNKS, max(_FEWEST_CHUNKS, 2 * number))
        end = end if kernels is None else min(end, kernels)
        yield [range(first, min(first + size, end)) for first in range(start, end, size)][shard::shards]
        if end == kernels:
            return
        start = end
