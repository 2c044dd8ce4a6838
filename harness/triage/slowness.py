"""Triage of a `slow` kernel: reduce it while the ratio holds, and name what the rival does better."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ...generators import features
from ...generators.features.vocabulary import Family, family_of
from ...generators.reduction import Budget, reduce_case
from ...oracles.case import Case
from ...oracles.printer import print_program
from ..judge import Judge
from ..judge.tasks import Race, Task
from ..targets import TargetSettings
from ..targets.arm_registry import make_arm
from ..targets.outcomes import Outcome
from ..targets.postc import PostcTarget
from ..targets.postc_arm import WITHOUT
from .findings import Discovery, explained_bundle
from .records import Cause, Explanation, Failure, Trace, cause_id
from .running import math_named

BASIS = "speed"  # of every cause of slowness
_PASS = "pass "  # starts the key of a cause that is a rival's pass; any other key is the features of the reduced kernel
# The limit is this much laxer in a reduction, and again for the stored finding. Otherwise noise would stop the one,
# and close and reopen the other.
_HYSTERESIS = 1.15
_FEATURES_NAMED = 5
_MOST_TESTS = 120
_TELLING = (Family.MATH, Family.CAST, Family.OP, Family.CALL, Family.FLOW)


def trace(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Trace[Failure]:
    """A cause accounts for a kernel that has all its features, or that is not slow once the rival lacks its pass."""
    found = _features(failure)
    for cause in (each for each in known if each.stage == _stage(failure)):
        if cause.key.startswith(_PASS):
            is_repeat = _is_cured_without(judge, failure, cause.key.removeprefix(_PASS))
        else:
            is_repeat = found.issuperset(cause.key.split()) and bool(cause.key) == bool(found)
        if is_repeat:
            return Trace([cause])
    return Trace([], failure)


def discover(judge: Judge, failure: Failure, _: Sequence[Cause], seconds: float, origin: str) -> Discovery:
    start, rival = failure.on_one_input(), failure.verdict.rival
    assert start.task.case and start.task.race
    race, small = Race((rival,), _HYSTERESIS * start.task.race.ratio), start

    def first_slow(cases: Sequence[Case]) -> int | None:
        nonlocal small
        for position, case in enumerate(cases):
            # Twice, or among a hundred candidates one would pass by chance.
            if (found := _slow(judge, start, case, race)) and _slow(judge, start, case, race):
                small = found
                return position
        return None

    budget = Budget(_MOST_TESTS, seconds, batch=1, first_batch=1)
    is_confirmed = first_slow([start.task.case]) == 0
    reduction = (
        reduce_case(start.task.case, first_slow, math_named(start.target.math), budget) if is_confirmed else None
    )
    cause = _cause(judge, small) if reduction else _unconfirmed(start)
    assert small.task.case
    stored = Task(small.task.case, race=replace(race, ratio=round(_HYSTERESIS * race.ratio, 2)))
    evidence = ["It gives the oracle's bits. It was timed on contiguous arrays that repeat these inputs."]
    evidence += ["The reduction was cut short."] * bool(reduction and not reduction.minimal)
    source = print_program(small.task.case.program)
    explanation = Explanation(cause, stored, source, small.verdict, tuple(evidence), {}, flaky=not reduction)
    return Discovery(
        cause, explained_bundle(judge, start.target, explanation, origin), reduction.tests if reduction else 0
    )


def _slow(judge: Judge, failure: Failure, case: Case, race: Race) -> Failure | None:
    task, target = Task(case, race=race), failure.target
    verdict = judge.judge([task], [target])[0].verdicts[target.name]
    return Failure(task, target, verdict) if verdict.outcome is Outcome.SLOW else None


def _stage(failure: Failure) -> str:
    return f"{failure.target.name} behind {failure.verdict.rival}"


def _features(failure: Failure) -> frozenset[str]:
    assert failure.task.case
    return frozenset(each for each in features(failure.task.case.program) if family_of(each) in _TELLING)


def _is_cured_without(judge: Judge, failure: Failure, name: str) -> bool:
    task, target = failure.on_one_input().task, failure.target
    assert task.race
    race = Race((f"{failure.verdict.rival}{WITHOUT}{name}",), task.race.ratio)
    return judge.judge([replace(task, race=race)], [target])[0].verdicts[target.name].outcome is Outcome.AGREED


def _passes_lacked(judge: Judge, failure: Failure) -> list[str]:
    """The optional passes that the rival runs and the target does not."""
    ours = make_arm(failure.verdict.rival, TargetSettings()).target, failure.target
    rivals, own = (judge.call(each.optional_passes) if isinstance(each, PostcTarget) else [] for each in ours)
    return [name for name in rivals if name not in own]


def _cause(judge: Judge, failure: Failure) -> Cause:
    target, rival = failure.target.name, failure.verdict.rival
    if name := next((each for each in _passes_lacked(judge, failure) if _is_cured_without(judge, failure, each)), ""):
        key, what = _PASS + name, f"where that has the pass `{name}`"
    else:
        key = " ".join(sorted(_features(failure)))
        *named, rest = [*key.split(maxsplit=_FEATURES_NAMED), ""][: _FEATURES_NAMED + 1]
        what = (
            f"on kernels with {', '.join(named)}{' and more' * bool(rest)}"
            if key
            else "on a kernel that only moves data"
        )
    stage = _stage(failure)
    return Cause(
        cause_id(stage, key), f"{target} is far behind {rival} {what}", target, stage=stage, basis=BASIS, key=key
    )


def _unconfirmed(failure: Failure) -> Cause:
    summary = f"{failure.target.name} was far behind {failure.verdict.rival}, but not when it was timed again"
    return Cause(cause_id(_stage(failure), "flaky"), summary, failure.target.name, basis=BASIS)
