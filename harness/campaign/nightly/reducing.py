"""Traces to their causes the failures that a night has met and no campaign has reduced.

They are what a campaign kept as it stood when its time ran out, and the findings' kernels that now fail in another way.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....reports.findings import Finding
from ....reports.store import Entry, Run, Store
from ...judge import Judge
from ...judge.tasks import Task
from ...targets import Target, TargetSettings
from ...triage import Cause, Failure, explain, recognise
from ...triage.findings import FindingBundle, explained_bundle, recorded_targets
from ...triage.known import KnownFault, review
from ...triage.replays import reproducer_of
from ..driver import Executor
from .replaying import carried_over, is_listed, unlisted_failing

MOST_A_NIGHT = 10
_SECONDS_FOR_ONE = 60.0


def due_for_reduction(store: Store, batch: str, faults: Sequence[KnownFault] = ()) -> list[Entry]:
    """Returns tonight's unreduced findings, less the flaky and the filed, whose issues need their ids."""
    filed = {issue.finding for issue in store.issues()}
    raw = [entry for entry in unlisted_failing(store, batch, faults) if not entry.finding.reduced]
    return [entry for entry in raw if entry.finding.id not in filed and not entry.finding.flaky]


def reduce_all(
    executor: Executor, store: Store, run: Run, entries: Sequence[Entry], faults: Sequence[KnownFault] = ()
) -> None:
    """Replaces each finding with that of its cause. One at a time, since the next may have the same cause."""
    for finding in (entry.finding for entry in entries):
        if _trace(executor, store, run, finding, faults, finding.hits, may_reduce=True) not in ("", finding.id):
            # Outside any transaction, since it also removes a folder, which none would bring back.
            store.forget_unless_filed(finding.id)
    store.write_folders()


def trace_all(
    executor: Executor, store: Store, run: Run, entries: Sequence[Entry], faults: Sequence[KnownFault]
) -> list[Entry]:
    """Stores the cause for which each finding's kernel now fails. Returns those whose cause was not found."""
    untraced, causes = [], set[str]()
    for entry in entries:
        may_reduce = len(causes) + len(untraced) < MOST_A_NIGHT
        if name := _trace(executor, store, run, entry.finding, faults, 1, may_reduce):
            causes.add(name)
        else:
            untraced.append(entry)
    store.write_folders()
    return untraced


def _trace(
    executor: Executor,
    store: Store,
    run: Run,
    finding: Finding,
    faults: Sequence[KnownFault],
    hits: int,
    may_reduce: bool,
) -> str:
    """Finds why this finding's kernel fails, and adds `hits` to that cause. Returns the cause's id, or ""."""
    [target] = recorded_targets(finding, (), TargetSettings())
    met = carried_over(unlisted_failing(store, run.batch, faults), [target]).causes
    task = reproducer_of(store.files(finding.id))
    name, bundle = executor.submit(_cause_of, task, target, met, faults, finding.origin, may_reduce).result()
    if name:
        with store.transaction():
            hits += sum(each.hits for each in store.findings_of(run) if each.id == name)
            if bundle:
                store.put_finding(replace(bundle.finding, hits=hits), bundle.files)
            store.count_hits(run, name, hits, [target.name] if name == finding.id else finding.targets)
    return name


def _cause_of(
    judge: Judge,
    task: Task,
    target: Target,
    met: Sequence[Cause],
    faults: Sequence[KnownFault],
    origin: str,
    may_reduce: bool,
) -> tuple[str, FindingBundle | None]:
    """Returns the cause's id, which is empty if there is none to be sure of, and its finding if it was reduced now."""
    failure = Failure(task, target, judge.judge([task], [target])[0].verdicts[target.name])
    if not failure.verdict.outcome.failed:
        return "", None
    known = [*met, *review(judge, faults, [target]).causes]
    if cause := recognise(judge, failure, known):
        return cause.id, None
    if not may_reduce:
        return "", None
    bundle = explained_bundle(judge, target, explain(judge, failure, known, _SECONDS_FOR_ONE), origin)
    # A known fault that did not account for the failure as it was does not excuse what reduction made of it.
    return ("", None) if is_listed(bundle.finding, faults) else (bundle.finding.id, bundle)
