"""A campaign's kernels on one target, with their cost and the unmutated compiler's results. All mutants share it."""

from __future__ import annotations

import contextlib
import itertools
import os
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

from ..campaign.focus import Focus
from ..campaign.plan import Generated, Item, TargetSet, index_rounds
from ..engines import open_engine
from ..judge import Judge
from ..judge.tasks import Task
from ..targets.outcomes import Outcome
from ..targets.postc import PostcTarget
from ..workers.process import WorkerDied
from .traces import Trace, trace


@dataclass(frozen=True, slots=True)
class Kernel:
    """A kernel that the unmutated compiler gets right."""

    item: Item[Task]
    target: PostcTarget
    trace: Trace


@dataclass(frozen=True, slots=True)
class Chunk:
    """One judged batch of kernels. `size` counts them all, and `spoilt` those that fail with no mutant applied.

    `seconds` is the CPU time that it took to generate and judge them, of which `generating` is the first part.
    """

    kernels: tuple[Kernel, ...]
    size: int
    spoilt: int
    seconds: float
    generating: float


class CleanRun:
    """The same chunks as `samebits fuzz` judges from this seed, with this focus."""

    def __init__(self, seed: int, target: PostcTarget, focus: Focus | None = None) -> None:
        self.target = target
        self.chunks: dict[int, Chunk] = {}
        self._recipe = partial(Generated, open_engine("random", Path()), seed, focus=focus)

    def add(self, judge: Judge, number: int) -> None:
        """Generates and judges the chunk with this number. No mutant may be applied meanwhile."""
        indices = next(itertools.islice(itertools.chain.from_iterable(index_rounds(None)), number, None))
        if not self.chunks:
            # So that starting the worker and opening the device are charged to no kernel.
            judge.call(self.target.missing, worker=self.target.worker)
        started = cpu_seconds()
        items = self._recipe(indices.start, len(indices)).items(TargetSet((self.target,), ()), (), judge)
        generating = cpu_seconds() - started
        targets = [self.target.unoptimized() if item.unoptimized else self.target for item in items]
        judgements = judge.judge_each([(item.task, [target]) for item, target in zip(items, targets, strict=True)])
        seconds = cpu_seconds() - started
        kernels = tuple(
            Kernel(item, target, trace_of(judge, item, target))
            for item, target, judgement in zip(items, targets, judgements, strict=True)
            if judgement.verdicts[target.name].outcome is Outcome.AGREED
        )
        spoilt = sum(bool(judgement.failures) for judgement in judgements)
        self.chunks[number] = Chunk(kernels, len(items), spoilt, seconds, generating)


def trace_of(judge: Judge, item: Item[Task], target: PostcTarget) -> Trace:
    if (case := item.task.case) is not None:
        with contextlib.suppress(WorkerDied):
            return judge.call(trace, target, item.task.source, case.entry, worker=target.worker)
    return Trace(None)


def cpu_seconds() -> float:
    """Returns the CPU time of this process and all its descendants, running or ended."""
    own = os.times()
    total = time.process_time() + own.children_user + own.children_system
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total
