"""What a campaign judges, in rounds of chunks. Their sizes never depend on the number of workers."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from ...generators import Constraints
from ..engines import Engine
from ..judge.tasks import Task
from ..targets import Target
from ..userfiles import tasks_for

# Small chunks at first, so that every core starts at once and a shallow fault is soon steered round.
_FIRST_CHUNK, _LARGEST_CHUNK = 8, 48
_FEWEST_CHUNKS, _MOST_CHUNKS = 8, 128
_SMALL_CHUNK = 16
_LARGEST_FILE_CHUNK = 8


@dataclass(frozen=True, slots=True)
class Item:
    """One kernel to judge. `origin` says where it came from, in words."""

    origin: str
    task: Task
    unoptimized: bool = False


class Chunk(Protocol):
    """A picklable recipe for one batch of kernels."""

    def items(self, avoid: Constraints) -> list[Item]: ...


Round = Sequence[Chunk]


@dataclass(frozen=True, slots=True)
class Generated:
    engine: Engine
    seed: int
    start: int
    count: int

    def items(self, avoid: Constraints) -> list[Item]:
        trials = self.engine.trials(self.seed, self.start, self.count, avoid)
        return [
            Item(
                f"seed {self.seed}, kernel {index} ({trial.origin})",
                Task(trial.case, trial.source, refusal=trial.refusal),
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
    engine: Engine, seed: int, kernels: int | None, shard: int = 0, shards: int = 1
) -> Iterator[Round]:
    for ranges in index_rounds(kernels, shard, shards):
        yield [Generated(engine, seed, indices.start, len(indices)) for indices in ranges]


def index_rounds(kernels: int | None, shard: int = 0, shards: int = 1) -> Iterator[list[range]]:
    """Rounds of ranges that cover the first `kernels` indices, or go on for ever. Shards take turns at the ranges."""
    largest = _LARGEST_CHUNK if kernels is None else min(_LARGEST_CHUNK, max(1, kernels // (_FEWEST_CHUNKS * shards)))
    start = 0
    for number in itertools.count():
        size = min(_FIRST_CHUNK << min(number, 8), largest)
        end = start + size * shards * min(_MOST_CHUNKS, max(_FEWEST_CHUNKS, 2 * number))
        end = end if kernels is None else min(end, kernels)
        yield [range(first, min(first + size, end)) for first in range(start, end, size)][shard::shards]
        if end == kernels:
            return
        start = end


@dataclass(frozen=True, slots=True)
class FileChunk:
    path: Path
    exports: tuple[str, ...]
    seed: int
    count: int
    targets: tuple[Target, ...] = ()

    def items(self, avoid: Constraints) -> list[Item]:
        tasks = tasks_for(self.path, self.seed, self.count, self.exports, self.targets)
        return [Item(f"{self.path}: {export}", task) for export, task in tasks.items()]


def file_chunks(
    exports: Mapping[Path, Sequence[str]], seed: int, inputs: int, targets: tuple[Target, ...]
) -> list[FileChunk]:
    size = min(_LARGEST_FILE_CHUNK, max(1, sum(map(len, exports.values())) // _FEWEST_CHUNKS))
    return [
        FileChunk(path, tuple(names[start : start + size]), seed, inputs, targets)
        for path, names in exports.items()
        for start in range(0, len(names), size)
    ]
