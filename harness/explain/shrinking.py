"""Reduces a failure: joins the reducer, which only proposes, to the judge."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from ...generators.reduction import Budget, reduce_case, reduce_text
from ...oracles.case import Case
from ...oracles.checker import first_error
from ...oracles.errors import KernelError
from ...oracles.reader import read_text
from ...oracles.tree import Program
from ..judge import Judge
from ..outcomes import Outcome, Ruling
from ..targets import Target
from ..targets.postc import PostcTarget
from ..tasks import Task
from .messages import message_key
from .records import Failure
from .variants import math_named, rerun, rulings

Guard = Callable[[Failure], bool]


class Shrunk(NamedTuple):
    failure: Failure
    tests: int
    minimal: bool


@dataclass(frozen=True, slots=True)
class _Impatient(PostcTarget):
    """For reducing a hang, where every step forward costs a whole time limit."""

    @property
    def run_seconds(self) -> float:
        return 0.02 if self.forks else 2.0


def shrink(judge: Judge, failure: Failure, seconds: float, guard: Guard = lambda _: True) -> Shrunk:
    """The smallest failure found that is of the same kind and passes `guard`. `failure` has at most one input."""
    target = failure.target
    if failure.ruling.outcome is Outcome.HANG and isinstance(target, PostcTarget):
        target = _Impatient(target.name, target.options)
    trial = Trial(judge, failure, target, guard)
    # A batch that holds a kernel that stops the compiler is split and compiled again, which saves nothing.
    is_costly = failure.ruling.outcome is Outcome.HANG or not failure.at_run_time
    budget = Budget(seconds=seconds, batch=4 if is_costly else 16)
    case = failure.task.case
    if case is not None and case.inputs and (failure.task.source is None or trial.first_case([case]) == 0):
        found = reduce_case(case, trial.first_case, math_named(target.math), budget)
        task = Task(found.best)
    else:
        found = reduce_text(_as_written(failure), trial.is_valid_text, trial.first_text, budget)
        task = trial.task_of(found.best) or failure.task
    # Candidates were judged in batches, and a finding is a claim about one kernel alone.
    alone = rerun(judge, replace(failure, task=task))
    # A stray access may crash one time and read rubbish the next.
    if is_same_kind(alone.ruling, failure) or (alone.at_run_time and failure.at_run_time):
        return Shrunk(alone, found.tests, found.minimal)
    return Shrunk(failure, found.tests, False)


def _as_written(failure: Failure) -> str:
    """A user's own text, for a fault that needs their spelling."""
    source = failure.task.source
    return decode_source(source.read_bytes()) if isinstance(source, Path) and source.is_file() else failure.source


def is_same_kind(ruling: Ruling, failure: Failure) -> bool:
    if ruling.outcome is not failure.ruling.outcome:
        return False
    return failure.at_run_time or message_key(ruling) == message_key(failure.ruling)


@dataclass(frozen=True)
class Trial:
    """Asks which candidates show the same failure on `target`."""

    judge: Judge
    failure: Failure
    target: Target
    guard: Guard = lambda _: True
    is_alike: Callable[[Ruling, Failure], bool] = is_same_kind

    def first_case(self, cases: Sequence[Case]) -> int | None:
        """Candidates that differ only in their input are compiled once."""
        groups: dict[tuple[Program, object, str], list[int]] = {}
        for position, case in enumerate(cases):
            groups.setdefault((case.program, case.program.style, case.entry), []).append(position)
        tasks = [
            Task(replace(cases[group[0]], inputs=tuple(cases[position].inputs[0] for position in group)))
            for group in groups.values()
        ]
        found = zip(groups.values(), tasks, rulings(self.judge, tasks, self.target), strict=True)
        failing = {group[ruling.input_index or 0]: (task, ruling) for group, task, ruling in found}
        return next((position for position in sorted(failing) if self._keeps(*failing[position])), None)

    def first_text(self, sources: Sequence[str]) -> int | None:
        tasks = [task for source in sources if (task := self.task_of(source))]
        found = zip(tasks, rulings(self.judge, tasks, self.target), strict=True)
        return next((position for position, pair in enumerate(found) if self._keeps(*pair)), None)

    def is_valid_text(self, source: str) -> bool:
        return self.task_of(source) is not None

    def task_of(self, source: str) -> Task | None:
        """None unless the oracle says of this text what it said of the original: the same refusal, or none."""
        task = self.failure.task
        try:
            unit = read_text(source)
            error = first_error(unit.program)
        except KernelError as refusal:
            unit, error = None, refusal
        if task.case is None:
            return replace(task, source=source) if error and error.code == task.refusal else None
        export = task.export or task.case.entry
        if error or unit is None or export not in unit.exports:
            return None
        return Task(Case(unit.program, unit.exports[export], task.case.inputs), source, export)

    def _keeps(self, task: Task, ruling: Ruling) -> bool:
        candidate = Failure(task, self.failure.target, ruling)
        return self.is_alike(ruling, self.failure) and self.guard(candidate.on_one_input())
