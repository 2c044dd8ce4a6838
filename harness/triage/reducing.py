"""Reduces a failure: joins the reducer, which only proposes, to the judge."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import decode_source
from pathlib import Path
from typing import NamedTuple

from ...generators.features.steering import runs_into
from ...generators.features.vocabulary import Family, parse_typed
from ...generators.reduction import Budget, reduce_case, reduce_text
from ...generators.traits import program_features
from ...oracles.case import Case
from ...oracles.checker import first_error
from ...oracles.errors import KernelError
from ...oracles.reader import read_text
from ...oracles.tree import Program
from ..judge import Judge
from ..judge.tasks import Task
from ..judge.verdicts import Verdict
from ..targets.base import BaseTarget
from ..targets.outcomes import Outcome
from ..workers.dispatch import COMPILER_HUNG
from .interpreting.blame import Basis, find_wrong_stage, stage_of
from .interpreting.workarounds import narrow, switched_off
from .messages import message_key
from .probing.constructs import PARTICULAR_FEATURES, any_of
from .probing.observing import phase_of
from .promised import is_promised, promised_part
from .records import Cause, Failure, steering_round
from .running import math_named, run_alone, verdicts

Guard = Callable[[Failure], bool]

# While a hang is reduced every step forward costs a whole time limit, so the limit is short.
_SECONDS_FOR_A_HANG, _SECONDS_FOR_A_HANG_ON_A_DEVICE = 0.02, 2.0
# A reduction ends once the limits of its candidates that hung add up to this. No clock is read, so it can be repeated.
_SECONDS_OF_HANGS, _SECONDS_OF_A_COMPILER_HANG = 30.0, 1.0
_SIGN_READERS = frozenset(["op:div", "op:floordiv", "op:pow", "math:pow", "math:atan2", "math:copysign"])
_MOST_TESTS_OF_A_BLACK_BOX = 1500
# Without its `Shape`, another compiler may rightly take a matrix for a vector.
_NEVER_GAINED = any_of(["rule:open-rank", *PARTICULAR_FEATURES])


class Reduced(NamedTuple):
    failure: Failure
    tests: int
    minimal: bool


def reduce(judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, guard: Guard) -> Reduced:
    """Reduces a failure on one input, keeping its stage and the workarounds that it needs off, if the target has any.

    Checking the stage at each step is slow, so that is done only in a second try, if the first ends in another stage.
    """

    def stage(candidate: Failure) -> str:
        return stage_of(find_wrong_stage(judge, candidate, emitted=False), candidate)

    blamed = [cause.key for cause in known if cause.basis == Basis.WORKAROUND]
    failure = narrow(judge, failure, blamed)
    deadline = time.monotonic() + seconds
    before = find_wrong_stage(judge, failure, emitted=False) if failure.at_run_time else None
    small, tests, minimal = shrink(judge, failure, seconds, guard, known)
    if before and before.stage and stage(small) != (wanted := stage_of(before, failure)):
        left = deadline - time.monotonic()
        small, more, minimal = shrink(judge, failure, left, lambda each: stage(each) == wanted and guard(each), known)
        tests += more
    # A rewrite that hid the fault in a large kernel may leave the reduced one alone.
    if len(switched_off(small.target)) > 1:
        small = narrow(judge, small, blamed)
    return Reduced(small, tests, minimal)


def shrink(
    judge: Judge, failure: Failure, seconds: float, guard: Guard = lambda _: True, known: Sequence[Cause] = ()
) -> Reduced:
    """The smallest failure found that is of the same kind and passes `guard`. `failure` has at most one input."""
    target, case = failure.target, failure.task.case
    test = FailureTest(judge, failure, guard)
    # A batch that holds a kernel that stops the compiler is split and compiled again, which saves nothing.
    is_costly = failure.verdict.outcome is Outcome.HANG or not failure.at_run_time
    budget = Budget(seconds=seconds, batch=4 if is_costly else 16)
    if case and case.inputs and failure.task.source is None and isinstance(target, BaseTarget):
        test = _BlackBoxTest(judge, failure, guard, target, case.program, known)
        budget = Budget(_MOST_TESTS_OF_A_BLACK_BOX, seconds, target.batch, first_batch=target.batch)
        found = reduce_case(case, test.first_case, math_named(target.math), budget)
        operations = _operations(found.best)
        if failure.verdict.differences and not failure.verdict.only_zero_sign and _may_amplify(operations):
            # The fault may be only a wrong sign of zero, and then it is named after the operation that gives that.
            test.may_be_milder = True
            inner = reduce_case(found.best, test.first_case, math_named(target.math), budget)
            found = replace(inner if _operations(inner.best) < operations else found, tests=found.tests + inner.tests)
        task, failure = (
            Task(promised_part(found.best, target)),
            replace(failure, task=Task(promised_part(case, target))),
        )
    elif case and case.inputs and (failure.task.source is None or test.first_case([case]) == 0):
        found = reduce_case(case, test.first_case, math_named(target.math), budget)
        task = Task(found.best)
    else:
        found = reduce_text(_as_written(failure), test.is_valid_text, test.first_text, budget)
        task = test.task_of(found.best) or failure.task
    # Candidates were judged in batches, and a finding is a claim about one kernel alone.
    alone = run_alone(judge, task, target)
    # A stray access may crash one time and read rubbish the next.
    if test.is_alike(alone.verdict) or (alone.at_run_time and failure.at_run_time):
        return Reduced(alone, found.tests, found.minimal and not test.is_spent)
    return Reduced(failure, found.tests, False)


def _operations(case: Case) -> set[str]:
    return {each.stem for each in parse_typed(program_features(case.program), Family.OP, Family.MATH)}


def _may_amplify(operations: set[str]) -> bool:
    """Whether one of several operations can turn the sign of a zero into another value."""
    return len(operations) > 1 and bool(operations & _SIGN_READERS)


def _as_written(failure: Failure) -> str:
    """Returns the text of the user's own file, for a fault that needs their spelling, or else the printed kernel."""
    source = failure.task.source
    return decode_source(source.read_bytes()) if isinstance(source, Path) and source.is_file() else failure.source


@dataclass
class FailureTest:
    """Asks which candidates show the same failure. Once it `is_spent`, none does."""

    judge: Judge
    failure: Failure
    guard: Guard = lambda _: True
    seconds_of_hangs: float = 0.0
    may_be_milder: bool = False

    @property
    def is_spent(self) -> bool:
        return self.seconds_of_hangs >= _SECONDS_OF_HANGS

    def is_alike(self, verdict: Verdict) -> bool:
        first = self.failure.verdict
        return verdict.outcome is first.outcome and (
            self.failure.at_run_time or message_key(verdict) == message_key(first)
        )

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
        target = self.failure.target
        seconds = target.run_seconds
        if self.failure.verdict.outcome is Outcome.HANG:
            seconds = _SECONDS_FOR_A_HANG if target.forks else min(seconds, _SECONDS_FOR_A_HANG_ON_A_DEVICE)
        with self.judge.run_limit(seconds):
            found = verdicts(self.judge, tasks, target)
        for verdict in found:
            if verdict.outcome is Outcome.HANG:
                self.seconds_of_hangs += seconds
            elif verdict.detail.startswith(COMPILER_HUNG):
                self.seconds_of_hangs += _SECONDS_OF_A_COMPILER_HANG
        return found

    def _keeps(self, task: Task, verdict: Verdict) -> bool:
        candidate = Failure(task, self.failure.target, verdict)
        is_milder = verdict.only_zero_sign and not self.failure.verdict.only_zero_sign
        is_kept = (self.may_be_milder or not is_milder) and self.is_alike(verdict)
        return is_kept and self.guard(candidate.on_one_input())


class _BlackBoxTest(FailureTest):
    """Keeps to one fault of a compiler that has many: no candidate may gain a known cause or a rare construct."""

    def __init__(
        self, judge: Judge, failure: Failure, guard: Guard, target: BaseTarget, start: Program, known: Sequence[Cause]
    ) -> None:
        super().__init__(judge, failure, guard)
        self._target, self._best, self._features = target, start, cache(program_features)
        faults = steering_round(known, target) | _NEVER_GAINED
        self._forbidden = frozenset(each for each in faults if not runs_into(self._features(start), frozenset([each])))

    def is_alike(self, verdict: Verdict) -> bool:
        """Whether a verdict is the same failure. Messages may differ, since they often come from a later tool.

        A crash, a hang or a stray write is often only what became of a wrong value, so it may turn back into one.
        """
        is_kindred = verdict.outcome in (self.failure.verdict.outcome, Outcome.WRONG_VALUE)
        return is_kindred and phase_of(replace(self.failure, verdict=verdict)) == phase_of(self.failure)

    def first_case(self, cases: Sequence[Case]) -> int | None:
        positions = [position for position, case in enumerate(cases) if self._may_try(case)]
        first = cases[positions[0]].program if positions and not self.failure.at_run_time else None
        if first and first == self._best and first.style == self._best.style:
            return positions[0]  # no input can make it compile
        if (found := super().first_case([cases[position] for position in positions])) is None:
            return None
        self._best = cases[positions[found]].program
        return positions[found]

    def _may_try(self, case: Case) -> bool:
        features = self._features(case.program)
        if runs_into(features, self._forbidden) or self._target.dialect.first_lacking(features):
            return False
        return self.failure.at_run_time or is_promised(case, self._target)
