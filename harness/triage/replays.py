"""What running a finding's reproducer again shows about the finding."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum

from ...oracles.errors import CaseError, KernelError
from ...reports.findings import Finding
from ...reports.store import Entry, Run, Store
from ..errors import BadInput
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Task
from ..targets import Target
from .records import AnyFailure, Cause
from .steps import judge_alone, recognise, unreduced_bundle, with_calls
from .stored import stored_task

# A stray read need not go wrong every time.
_RUNS_TO_CLOSE = 3


class Shown(StrEnum):
    FAILS = "fails"
    AGREES = "agrees"
    OTHER = "fails in another way"
    NOTHING = "was not judged"


@dataclass(frozen=True, slots=True)
class ReplayResult:
    shown: Shown
    detail: str = ""

    def record(self, store: Store, run: Run, finding_id: str) -> None:
        if self.shown in (Shown.FAILS, Shown.AGREES):
            store.record_replay(run, finding_id, self.shown is Shown.FAILS)


def reproducer_of(files: Mapping[str, str]) -> Task | FunctionTask:
    """Returns a finding's task on only the failing input, so that agreement is about that. Today's oracle judges."""
    try:
        return stored_task(files["kernel.py"], files["case.json"], failing_only=True)
    except (KeyError, CaseError, KernelError) as error:
        raise BadInput(f"its kernel.py or case.json cannot be read: {error}") from None


def try_again(judge: Judge, entry: Entry, task: Task | FunctionTask, target: Target) -> ReplayResult:
    """Replays a finding on `target`, which is its own, with the options that it was found with."""
    for _ in range(_RUNS_TO_CLOSE if entry.is_open else 1):
        failure = judge_alone(judge, task, target)
        if (verdict := failure.verdict).fails:
            is_same = verdict.outcome == entry.finding.kind and (
                (entry.is_open and entry.listed is None) or _is_back(judge, entry, failure)
            )
            return ReplayResult(Shown.FAILS if is_same else Shown.OTHER, f"{verdict.outcome}: {verdict.headline}")
        if not verdict.passes:
            return ReplayResult(Shown.NOTHING, verdict.headline)
    return ReplayResult(Shown.AGREES)


def _is_back(judge: Judge, entry: Entry, failure: AnyFailure) -> bool:
    """Whether the failure has the finding's cause. Another fault or a broken tool can fail the same kernel."""
    cause = cause_of(entry.finding)
    if cause is None or has_the_same_bits(judge, entry.finding, failure):
        return True
    return recognise(judge, failure, [replace(cause, listed=entry.listed is not None)]) is not None


def has_the_same_bits(judge: Judge, finding: Finding, failure: AnyFailure) -> bool:
    """Whether a finding's kernel gives the very same wrong results as it did."""
    return (
        bool(finding.differences)
        and unreduced_bundle(with_calls(judge, failure), "").finding.differences == finding.differences
    )


def cause_of(finding: Finding) -> Cause | None:
    """Returns a finding's stored cause, or None if it is flaky or unreduced, or another version explained it."""
    try:
        return None if finding.flaky else Cause.from_json(finding.recognition)
    except (LookupError, TypeError, ValueError):
        return None
