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
from ..judge.tasks import Task
from ..judge.verdicts import Verdict
from ..targets import Target
from ..targets.outcomes import Outcome
from ..workers.dispatch import COMPILER_HUNG
from .messages import message_key
from .records import Failure
from .variants import math_named, rerun, verdicts

Guard = Callable[[Failure], bool]

# While a hang is reduced every step forward costs a whole time limit, so the limit is short.
_SECONDS_FOR_A_HANG, _SECONDS_FOR_A_HANG_ON_A_DEVICE = 0.02, 2.0
# A reduction ends once the limits of its candidates that hung add up to this. No clock is read, so it can be repeated.
_SECONDS_OF_HANGS, _SECONDS_OF_A_COMPILER_HANG = 30.0, 1.0


class Shrunk(NamedTuple):
    failure: Failure
    tests: int
    minimal: bool


def shrink(judge: Judge, failure: Failure, seconds: float, guard: Guard = lambda _: True) -> Shrunk:
    """The smallest failure found that is of the same kind and passes `guard`. `failure` has at most one input."""
    target = failure.target
    trial = FailureTest(judge, failure, target, guard)
    # A batch that holds a kernel that stops the compiler is split and compiled again, which saves nothing.
    is_costly = failure.verdict.outcome is Outcome.HANG or not failure.at_run_time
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
    if is_same_kind(alone.verdict, failure) or (alone.at_run_time and failure.at_run_time):
        return Shrunk(alone, found.tests, found.minimal and not trial.is_spent)
    return Shrunk(failure, found.tests, False)


def _as_written(failure: Failure) -> str:
    """Returns the text of the user's own file, for a fault that needs their spelling, or else the printed kernel."""
    source = failure.task.source
    return decode_source(source.read_bytes()) if isinstance(source, Path) and source.is_file() else failure.source


def is_same_kind(verdict: Verdict, failure: Failure) -> bool:
    if verdict.outcome is not failure.verdict.outcome:
        return False
    return failure.at_run_time or message_key(verdict) == message_key(failure.verdict)


@dataclass
class FailureTest:
    """Asks which candidates show the same failure on `target`. Once it `is_spent`, none does."""

    judge: Judge
    failure: Failure
    target: Target
    guard: Guard = lambda _: True
    is_alike: Callable[[Verdict, Failure], bool] = is_same_kind
    seconds_of_hangs: float = 0.0

    @property
    def is_spent(self) -> bool:
        return self.seconds_of_hangs >= _SECONDS_OF_HANGS

    def first_case(self, cases: Sequence[Case]) -> int | None:
        """Returns the index of the first case with the failure, or None. Cases of one program are compiled once."""
        groups: dict[tuple[Program, object, str], list[int]] = {}
        for position, case in enumerate(cases):
            groups.setdefault((case.program, case.program.style, case.entry), []).append(position)
        tasks = [
            Task(replace(cases[group[0]], inputs=tuple(cases[position].inputs[0] for position in group)))
            for group in groups.values()
        ]
        found = zip(groups.values(), tasks, self._verdicts(tasks), strict=True)
        failing = {group[verdict.input_index or 0]: (task, verdict) for group, task, verdict in found}
        return next((position for position in sorted(failing) if self._keeps(*failing[position])), None)

    def first_text(self, sources: Sequence[str]) -> int | None:
        tasks = [task for source in sources if (task := self.task_of(source))]
        found = zip(tasks, self._verdicts(tasks), strict=True)
        return next((position for position, pair in enumerate(found) if self._keeps(*pair)), None)

    def is_valid_text(self, source: str) -> bool:
        return self.task_of(source) is not None

    def task_of(self, source: str) -> Task | None:
        """Returns a task for the text, or None unless the oracle accepts or refuses it just as it did the original."""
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

    def _verdicts(self, tasks: Sequence[Task]) -> list[Verdict]:
        if self.is_spent:
            return [Verdict(Outcome.UNJUDGED)] * len(tasks)
        seconds = self.target.run_seconds
        if self.failure.verdict.outcome is Outcome.HANG:
            seconds = _SECONDS_FOR_A_HANG if self.target.forks else min(seconds, _SECONDS_FOR_A_HANG_ON_A_DEVICE)
        with self.judge.run_limit(seconds):
            found = verdicts(self.judge, tasks, self.target)
        for verdict in found:
            if verdict.outcome is Outcome.HANG:
                self.seconds_of_hangs += seconds
            elif verdict.detail.startswith(COMPILER_HUNG):
                self.seconds_of_hangs += _SECONDS_OF_A_COMPILER_HANG
        return found

    def _keeps(self, task: Task, verdict: Verdict) -> bool:
        candidate = Failure(task, self.failure.target, verdict)
        is_milder = verdict.only_zero_sign and not self.failure.verdict.only_zero_sign
        return not is_milder and self.is_alike(verdict, self.failure) and self.guard(candidate.on_one_input())
