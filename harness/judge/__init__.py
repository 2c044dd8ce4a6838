"""Judges cases on targets. POST Python's oracle runs in this process. Native code and users' code never do."""

from __future__ import annotations

import contextlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from ...oracles.case import Case
from ...oracles.gpunames import DEFAULT_SUBGROUP_SIZE, SUBGROUP_SIZES
from ..targets import Target
from ..targets.base import dialect_of
from ..targets.postc import PostcTarget
from ..targets.protocol import subgroup_sizes_of
from ..workers.clock import COMPARE, ORACLE, RUN, TOOLS, Clock
from ..workers.dispatch import OUT_OF_TIME, Dispatcher, Limits
from ..workers.link import Link
from ..workers.named import NamedWorkers
from ..workers.process import Allowance
from .comparison import KernelComparison
from .expectations import Expectation, Expectations
from .ordinary.runner import Runner
from .ordinary.verdicts import FirstVerdict, FunctionTask, judge_function
from .speed import NotTimed, with_speeds
from .tasks import Task
from .verdicts import Judgement

__all__ = ["Judge", "Limits"]

T = TypeVar("T")


class Judge:
    """Keeps its workers from call to call, so that judging one small case costs little more than compiling it.

    `worker_hook` is a picklable function that every worker calls first. `runner` runs ordinary Python, in `workers`
    if those have been started already. `tell` is called with each function's verdict on its given inputs.
    """

    def __init__(
        self,
        limits: Limits | None = None,
        worker_hook: Callable[[], None] | None = None,
        workers: NamedWorkers | None = None,
    ) -> None:
        self.clock = Clock()
        self.limits = limits or Limits()
        self._dispatcher = Dispatcher(self.limits, worker_hook, self.clock)
        self.runner = Runner(self.limits.patience, workers or NamedWorkers(worker_hook), self.clock)
        self.tell: Callable[[FirstVerdict], None] = lambda _: None
        self._expectations = Expectations(self.limits.oracle_steps)
        self._subgroup_sizes: dict[Target, tuple[int, ...]] = {}
        self._deadline: float | None = None
        self._run_seconds: float | None = None

    def __enter__(self) -> Judge:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._dispatcher.close()
        self.runner.close()

    def start(self, targets: Sequence[Target]) -> None:
        """Lets the targets' workers start up in the background."""
        for target in targets:
            self._dispatcher.worker(target.worker)

    @contextlib.contextmanager
    def within(self, seconds: float | None) -> Iterator[None]:
        """Sets a deadline for the block: what is not judged within `seconds` is left unjudged."""
        outer = self._deadline
        if seconds is not None:
            self._deadline = min(time.monotonic() + seconds, outer or float("inf"))
        try:
            yield
        finally:
            self._deadline = outer

    @contextlib.contextmanager
    def run_limit(self, seconds: float | None) -> Iterator[None]:
        """Replaces every target's `run_seconds` with `seconds` inside the block."""
        outer, self._run_seconds = self._run_seconds, seconds
        try:
            yield
        finally:
            self._run_seconds = outer

    @property
    def in_time(self) -> bool:
        return self._deadline is None or time.monotonic() <= self._deadline

    def judge(self, cases: Sequence[Case | Task | FunctionTask], targets: Sequence[Target]) -> list[Judgement]:
        return self.judge_each([(Task(case) if isinstance(case, Case) else case, targets) for case in cases])

    def judge_each(
        self, assignments: Sequence[tuple[Task | FunctionTask, Sequence[Target]]], coverage: bool = False
    ) -> list[Judgement]:
        """Judges each task on its own targets. Targets of one name give one verdict."""
        kernels = iter(self._judge_batch([(task, on) for task, on in assignments if isinstance(task, Task)], coverage))
        return [next(kernels) if isinstance(task, Task) else self._judge_function(task, on) for task, on in assignments]

    def _judge_function(self, task: FunctionTask, targets: Sequence[Target]) -> Judgement:
        task = task if self.in_time else FunctionTask(task.subject, (), 0, OUT_OF_TIME)
        with self.clock.timing(COMPARE):
            return judge_function(self.runner, task, targets, self.tell)

    def _judge_batch(self, assignments: Sequence[tuple[Task, Sequence[Target]]], coverage: bool) -> list[Judgement]:
        """Judges kernels of POST Python, in one batch a target."""
        everyone = list(dict.fromkeys(target for _, targets in assignments for target in targets))
        self.start(everyone)
        self._dispatcher.begin_session()
        comparisons = [self._comparison(task, targets, coverage) for task, targets in assignments]
        for target in everyone:
            self._run_on(target, [comparison for comparison in comparisons if target in comparison.targets], coverage)
        return [self._timed(task, each) for (task, _), each in zip(assignments, comparisons, strict=True)]

    def _timed(self, task: Task, comparison: KernelComparison) -> Judgement:
        if task.race is None or task.case is None:
            return comparison.judgement()
        with self.clock.timing(COMPARE):
            return with_speeds(self._call_in_time, task.case, task.race, comparison.oracle, comparison.judgement())

    def _call_in_time(self, function: Callable[..., T], *args: Any, worker: str) -> T:
        if not self.in_time:
            raise NotTimed(OUT_OF_TIME)
        result, seconds = self.call(_clocked, function, *args, worker=worker)
        self.clock.add(seconds)
        return result

    def call(self, function: Callable[..., T], *args: Any, worker: str = "cpu", seconds: float = 60) -> T:
        """Runs a picklable function in a worker. Raises what it raised, or WorkerDied."""
        process = self._dispatcher.worker(worker)
        return process.call(_without_link, function, *args, allowance=Allowance(seconds, seconds))

    def subgroup_sizes(self, targets: Sequence[Target]) -> tuple[int, ...]:
        """The subgroup sizes at which to make inputs, so that every target with workgroup kernels can run some."""
        chosen: set[int] = set()
        for sizes in sorted(map(self._sizes_of, targets), key=len):
            if sizes and chosen.isdisjoint(sizes):
                chosen.add(DEFAULT_SUBGROUP_SIZE if DEFAULT_SUBGROUP_SIZE in sizes else sizes[0])
        return tuple(sorted(chosen.intersection(SUBGROUP_SIZES))) or (DEFAULT_SUBGROUP_SIZE,)

    def runs_workgroups(self, targets: Sequence[Target]) -> bool:
        return any(map(self._sizes_of, targets))

    def _sizes_of(self, target: Target) -> tuple[int, ...]:
        if target not in self._subgroup_sizes:
            self._subgroup_sizes[target] = self.call(subgroup_sizes_of, target, worker=target.worker)
        return self._subgroup_sizes[target]

    def take_notes(self) -> Counter[str]:
        """Returns and clears the counts of problems that no one kernel caused."""
        notes, self._dispatcher.notes = self._dispatcher.notes, Counter()
        return notes

    def _comparison(self, task: Task, targets: Sequence[Target], coverage: bool) -> KernelComparison:
        with self.clock.timing(ORACLE):
            if self.in_time:
                expectations = self._expected(task, targets, coverage)
            else:
                expectations = dict.fromkeys(targets, Expectation(problem=OUT_OF_TIME))
        with self.clock.timing(COMPARE):
            return KernelComparison(task, targets, expectations)

    def _expected(self, task: Task, targets: Sequence[Target], coverage: bool) -> dict[Target, Expectation]:
        lacking = {}
        if task.case and task.case.function.kind == "workgroup":
            without = [target for target in targets if not (isinstance(target, PostcTarget) or self._sizes_of(target))]
            lacking = dict.fromkeys(without, Expectation(lacking="it has no workgroup kernels"))
            targets = [target for target in targets if target not in lacking]
        modes = dict.fromkeys(target.math for target in targets if not dialect_of(target))
        by_mode = self._expectations.of(task, modes, coverage)
        return lacking | {
            target: self._expectations.within(dialect, task, target.math, coverage)
            if (dialect := dialect_of(target))
            else by_mode[target.math]
            for target in targets
        }

    def _run_on(self, target: Target, comparisons: list[KernelComparison], coverage: bool) -> None:
        with self.clock.timing(COMPARE):
            limits = self._run_seconds or target.run_seconds, self.limits.patience
            jobs = {comparison: job for comparison in comparisons if (job := comparison.job(target, *limits, coverage))}
            runs = self._dispatcher.run(target, list(jobs.values()), self._deadline)
            for comparison, run in zip(jobs, runs, strict=True):
                comparison.record(target, run)


def _clocked(function: Callable[..., T], *args: Any) -> tuple[T, dict[str, float]]:
    clock = Clock()
    with clock.timing(RUN, children=TOOLS):
        result = function(*args)
    return result, clock.take()


def _without_link(_: Link, function: Callable[..., T], *args: Any) -> T:
    return function(*args)
