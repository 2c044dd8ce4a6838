"""The steps that every command takes from its cases to findings: judge, trace to known causes, explain.

Nothing here depends on the language of a case.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..judge import Judge
from ..judge.availability import require_with
from ..judge.evidence import require_evidence
from ..judge.tasks import Task
from ..judge.verdicts import Judgement
from ..targets import Target
from . import Cause, Failure, explain, recognise, trace
from .findings import FindingBundle, explained_bundle
from .records import Trace


@dataclass(frozen=True, slots=True)
class Discovery:
    """An explained failure: its cause, its finding with the files, and the tests and seconds that reducing it took."""

    cause: Cause
    bundle: FindingBundle
    tests: int = 0
    seconds: float = 0.0


def judge_tasks(judge: Judge, tasks: Mapping[str, Task], targets: Sequence[Target]) -> dict[str, Judgement]:
    """Judges named tasks in one batch. Raises Unavailable if a target cannot run here."""
    require_with(judge, targets)
    judgements = judge.judge(list(tasks.values()), targets)
    return dict(zip(tasks, map(require_evidence, tasks.values(), judgements), strict=True))


def failures_in(task: Task, judgement: Judgement) -> list[Failure]:
    return [Failure(task, judgement.targets[name], verdict) for name, verdict in judgement.failures.items()]


def discover(judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, origin: str = "") -> Discovery:
    """Reduces and blames the part of a failure that `known` does not account for. `seconds` bounds a reduction."""
    explanation = explain(judge, failure, known, seconds)
    bundle = explained_bundle(judge, failure.target, explanation, origin)
    return Discovery(explanation.cause, bundle, explanation.tests, explanation.seconds)


def resolve(
    judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, origin: str = ""
) -> Cause | Discovery:
    """Returns the known cause that accounts for the whole failure, or else explains it."""
    return recognise(judge, failure, known) or discover(judge, failure, known, seconds, origin)


def trace_to_listed(judge: Judge, failure: Failure, listed: Sequence[Cause]) -> Trace:
    """Traces a failure to known faults. It is reduced too if an entry has only a finding's id to go by."""
    traced = trace(judge, failure, listed)
    by_id = {cause.id: cause for cause in listed if not cause.basis and re.fullmatch("[0-9a-f]{8}", cause.id)}
    if traced.rest and by_id and (cause := by_id.get(explain(judge, failure, listed).cause.id)):
        return Trace([*traced.causes, cause], None)
    return traced
