"""Reduces a failure of a compiler that has many faults, without sliding from the one in hand to another."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ....generators import Steering
from ....generators.choices import RandomChoices
from ....generators.features import layout_features
from ....generators.features.steering import choose_bans, runs_into
from ....generators.reduction import Budget, reduce_case
from ....generators.traits import program_features
from ....oracles.case import Case
from ....oracles.cpython import Oracle
from ....oracles.cpython.runtime import Unpromised
from ....oracles.elements import overwritten
from ....oracles.errors import CaseError
from ....oracles.reach import prune
from ....oracles.tree import Program
from ...judge import Judge
from ...judge.tasks import Task
from ...judge.verdicts import Verdict
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ..records import Cause, Failure
from ..shrinking import FailureTest, Guard, Shrunk, shrink
from ..variants import math_named, rerun
from .accounting import account
from .constructs import PARTICULAR
from .observing import phase_of
from .repeats import trace_black_box
from .routing import repaired_case

_MOST_TESTS = 1500
# Without its `Shape`, another compiler may rightly take a matrix for a vector.
_NEVER_GAINED = ("rule:open-rank", *(feature for construct in PARTICULAR for feature in construct.features))
# Every step forward with a hang costs a whole time limit.
_SECONDS_FOR_A_HANG = 0.02


def starting_point(judge: Judge, failure: Failure, target: BaseTarget, known: Sequence[Cause]) -> Failure | None:
    """Reruns the failure on one input, if possible clear of the known causes. None if it does not happen again."""
    excused = None
    for task in _attempts(judge, failure, target, known):
        try:
            again = rerun(judge, replace(failure, task=task))
        except CaseError:
            continue
        if again.verdict.outcome.failed:
            again = _on_a_promised_input(again, target)
            if account(judge, again, known).rest:
                return again
            excused = excused or again
    return excused


def _on_a_promised_input(failure: Failure, target: BaseTarget) -> Failure:
    """Returns the failure on one input. One to compile names none, so it gets the first that can be judged."""
    case = failure.task.case
    if case is None or failure.verdict.input_index is not None:
        return failure.on_one_input()
    promised = (n for n, given in enumerate(case.inputs) if _is_promised(replace(case, inputs=(given,)), target))
    one = replace(failure, verdict=replace(failure.verdict, input_index=next(promised, 0))).on_one_input()
    return replace(one, verdict=failure.verdict)


def _is_promised(case: Case, target: BaseTarget) -> bool:
    (given,) = case.inputs
    if target.dialect.first_lacking(program_features(case.program) | layout_features(given, case.function)):
        return False
    try:
        return Oracle(case.program, case.entry, math_named(target.math), gaps=target.dialect.gaps).run(given).judged
    except (CaseError, Unpromised):
        return False


def _attempts(judge: Judge, failure: Failure, target: BaseTarget, known: Sequence[Cause]) -> Iterator[Task]:
    one = _on_a_promised_input(failure, target)
    # What the known causes leave over may be in another kernel: a probe, this one routed round them, or another
    # function of a file that does not compile.
    rest = trace_black_box(judge, one, known).rest
    if (case := (rest.failure if rest else one).task.case) is not None:
        alone = [rest.given] if rest and rest.given and rest.position is not None else []
        case = replace(case, program=prune(case.program, case.entry), inputs=(*alone, *case.inputs))
        if avoid := _steering(target, known):
            constraints = target.dialect.steering | avoid
            cleared = repaired_case(case, constraints.faults, choose_bans(RandomChoices(0), constraints))
            if cleared and cleared.program != case.program:
                yield Task(cleared)
        yield Task(case)
    # A fault may need the user's own spelling, and a stray access need not do harm every time.
    yield from (one.task, failure.task)


def _steering(target: BaseTarget, known: Sequence[Cause]) -> Steering:
    return frozenset().union(*(cause.avoid for cause in known if cause.steers(target)))


def reduce_black_box(
    judge: Judge, failure: Failure, target: BaseTarget, known: Sequence[Cause], seconds: float, guard: Guard
) -> Shrunk:
    """Reduces the failure, trying no candidate that gains a known cause or a rule that the failure does not have."""
    case = failure.task.case
    if case is None or not case.inputs or failure.task.source is not None:
        return shrink(judge, failure, seconds, guard)
    features = cache(program_features)
    faults = _steering(target, known).union(frozenset([feature]) for feature in _NEVER_GAINED)
    forbidden = frozenset(fault for fault in faults if not runs_into(features(case.program), frozenset([fault])))
    trial = FailureTest(judge, failure, target, guard, is_alike=_is_alike)
    best = case.program

    def is_clear(program: Program) -> bool:
        return not runs_into(features(program), forbidden) and not target.dialect.first_lacking(features(program))

    def first_failing(cases: Sequence[Case]) -> int | None:
        nonlocal best
        positions = [position for position, candidate in enumerate(cases) if is_clear(candidate.program)]
        if not failure.at_run_time:
            positions = [position for position in positions if _is_promised(cases[position], target)]
            # No input can make it compile.
            if positions and (first := cases[positions[0]].program) == best and first.style == best.style:
                return positions[0]
        if (found := trial.first_case([cases[position] for position in positions])) is None:
            return None
        best = cases[positions[found]].program
        return positions[found]

    budget = Budget(_MOST_TESTS, seconds, target.batch, first_batch=target.batch)
    is_hang = failure.verdict.outcome is Outcome.HANG
    with judge.run_limit(_SECONDS_FOR_A_HANG if is_hang and target.forks else None):
        found = reduce_case(case, first_failing, math_named(target.math), budget)
    # Candidates were judged in batches, and a finding is a claim about one kernel alone.
    alone = rerun(judge, replace(failure, task=Task(promised_part(found.best, target))))
    if _is_alike(alone.verdict, failure) or (alone.at_run_time and failure.at_run_time):
        return Shrunk(alone, found.tests, found.minimal)
    return Shrunk(replace(failure, task=Task(promised_part(case, target))), found.tests, False)


def _is_alike(verdict: Verdict, failure: Failure) -> bool:
    """Whether a verdict is the same failure. Messages may differ, since they often come from a later tool.

    A crash, a hang or a stray write is often only what became of a wrong value, so it may turn back into one.
    """
    is_kindred = verdict.outcome in (failure.verdict.outcome, Outcome.WRONG_VALUE)
    return is_kindred and phase_of(replace(failure, verdict=verdict)) == phase_of(failure)


def promised_part(case: Case, target: BaseTarget) -> Case:
    """The case as the target was given it, without the elements that met a gap."""
    oracle = Oracle(case.program, case.entry, math_named(target.math), gaps=target.dialect.gaps)
    verdicts = zip(case.inputs, map(oracle.run, case.inputs), strict=True)
    inputs = (
        overwritten(case.function, given, dict(verdict.unpromised)) if verdict.judged and verdict.unpromised else given
        for given, verdict in verdicts
    )
    return replace(case, inputs=tuple(inputs))
