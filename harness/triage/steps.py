"""The steps that every command takes from its cases to findings: judge, trace to known causes, explain.

Each language has its own way to take the last two, and only this module chooses between them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ...reports.findings import Language
from ..judge import Judge
from ..judge.availability import require_with
from ..judge.evidence import require_evidence
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Task
from ..judge.verdicts import Judgement
from ..targets import Target
from ..targets.outcomes import Outcome
from . import findings, pipeline, slowness, tracing
from .findings import Discovery, FindingBundle
from .ordinary import findings as ordinary_findings
from .ordinary import steps as ordinary
from .records import AnyFailure, Cause, Failure, FunctionFailure, Trace, failure_of

_SECONDS = 30.0


class _Steps(NamedTuple):
    """A language's own `trace`, `discover` and `unreduced_bundle`, which get only its own failures and causes."""

    language: Language
    trace: Callable[[Judge, Any, Sequence[Cause]], Trace[AnyFailure]]
    discover: Callable[[Judge, Any, Sequence[Cause], float, str], Discovery]
    unreduced_bundle: Callable[[Any, str], FindingBundle]
    is_about_speed: bool = False

    def own(self, known: Sequence[Cause]) -> list[Cause]:
        kind = self.language, self.is_about_speed
        return [cause for cause in known if (cause.language, cause.basis == slowness.BASIS) == kind]


def _discover_in_post(judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, origin: str) -> Discovery:
    explanation = pipeline.explain(judge, failure, known, seconds)
    bundle = findings.explained_bundle(judge, failure.target, explanation, origin)
    return Discovery(explanation.cause, bundle, explanation.tests, explanation.seconds)


_STEPS = {
    Failure: _Steps(Language.POST, tracing.trace, _discover_in_post, findings.unreduced_bundle),
    FunctionFailure: _Steps(Language.NUMPY, ordinary.trace, ordinary.discover, ordinary_findings.unreduced_bundle),
}
_SPEED_STEPS = _Steps(Language.POST, slowness.trace, slowness.discover, findings.unreduced_bundle, is_about_speed=True)


def _steps_for(failure: AnyFailure) -> _Steps:
    return _SPEED_STEPS if failure.verdict.outcome is Outcome.SLOW else _STEPS[type(failure)]


def judge_tasks(
    judge: Judge, tasks: Mapping[str, Task | FunctionTask], targets: Sequence[Target]
) -> dict[str, Judgement]:
    """Judges named tasks in one batch. Raises Unavailable if a target cannot run here."""
    require_with(judge, targets)
    judgements = judge.judge(list(tasks.values()), targets)
    return dict(zip(tasks, map(require_evidence, tasks.values(), judgements), strict=True))


def failures_in(task: Task | FunctionTask, judgement: Judgement) -> list[AnyFailure]:
    return [failure_of(task, judgement.targets[name], verdict) for name, verdict in judgement.failures.items()]


def judge_alone(judge: Judge, task: Task | FunctionTask, target: Target) -> AnyFailure:
    """Judges one task on one target. The verdict need not be a failing one."""
    return failure_of(task, target, judge.judge([task], [target])[0].verdicts[target.name])


def trace(judge: Judge, failure: AnyFailure, known: Sequence[Cause]) -> Trace[AnyFailure]:
    """Returns the known causes that a failure meets, and the part of it that they do not account for."""
    steps = _steps_for(failure)
    return steps.trace(judge, with_calls(judge, failure), steps.own(known))


def recognise(judge: Judge, failure: AnyFailure, known: Sequence[Cause]) -> Cause | None:
    """The first known cause that the failure meets. None unless known causes account for all of it."""
    causes, rest = trace(judge, failure, known)
    return None if rest else causes[0]


def discover(judge: Judge, failure: AnyFailure, known: Sequence[Cause], seconds: float, origin: str = "") -> Discovery:
    """Reduces and blames the part of a failure that `known` does not account for. `seconds` bounds a reduction."""
    steps = _steps_for(failure)
    return steps.discover(judge, with_calls(judge, failure), steps.own(known), seconds, origin)


def unreduced_bundle(failure: AnyFailure, origin: str) -> FindingBundle:
    """Returns a finding of the failure as it is, for when there is no time left to reduce it."""
    return _steps_for(failure).unreduced_bundle(failure, origin)


def resolve(
    judge: Judge, failure: AnyFailure, known: Sequence[Cause], seconds: float, origin: str = ""
) -> Cause | Discovery:
    """Returns the known cause that accounts for the whole failure, or else explains it."""
    return recognise(judge, failure, known) or discover(judge, failure, known, seconds, origin)


def trace_to_listed(judge: Judge, failure: AnyFailure, listed: Sequence[Cause]) -> Trace[AnyFailure]:
    """Traces a failure to known faults. It is reduced too if an entry has only a finding's id to go by."""
    traced = trace(judge, failure, listed)
    by_id = {cause.id: cause for cause in listed if not cause.basis and re.fullmatch("[0-9a-f]{8}", cause.id)}
    if traced.rest and by_id and (cause := by_id.get(discover(judge, failure, listed, _SECONDS).cause.id)):
        return Trace([*traced.causes, cause], None)
    return traced


def with_calls(judge: Judge, failure: AnyFailure) -> AnyFailure:
    """Returns the failure with its inputs at hand. A stored function's are made only when they are needed."""
    return failure if isinstance(failure, Failure) else replace(failure, task=failure.task.with_calls(judge.runner))
