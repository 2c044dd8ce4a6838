"""Runs the store's findings again, which closes those that are fixed and reopens those that are back."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from concurrent.futures import Future

from ....reports.findings import Finding
from ....reports.store import Entry, Run, Store
from ...errors import BadInput, Unavailable
from ...judge import Judge
from ...judge.availability import remedy_for
from ...judge.tasks import Task
from ...targets import Target, TargetSettings
from ...triage.findings import recorded_targets
from ...triage.known import KnownFault
from ...triage.replays import ReplayResult, Shown, cause_of, reproducer_of, try_again
from ...workers.process import WorkerDied
from ..driver import Executor
from ..ledger import Given

_FIXED_REPLAYED = 200


def due_for_replay(store: Store) -> list[Entry]:
    """Returns all open findings, and the most recently fixed ones."""
    entries = store.findings()
    fixed = sorted((entry for entry in entries if not entry.is_open), key=lambda entry: entry.changed.time)
    return [entry for entry in entries if entry.is_open] + fixed[-_FIXED_REPLAYED:]


def replay_all(executor: Executor, store: Store, run: Run, entries: Sequence[Entry]) -> dict[str, ReplayResult]:
    verdicts: dict[str, ReplayResult] = {}
    pending: dict[str, Future[ReplayResult]] = {}
    for entry in entries:
        name = entry.finding.id
        try:
            [target] = recorded_targets(entry.finding, (), TargetSettings())
            pending[name] = executor.submit(_replay, entry, reproducer_of(store.files(name)), target)
        except (BadInput, Unavailable) as error:
            verdicts[name] = ReplayResult(Shown.NOTHING, str(error))
    for name, future in pending.items():
        try:
            verdicts[name] = future.result()
        except (BadInput, Unavailable, WorkerDied) as error:
            verdicts[name] = ReplayResult(Shown.NOTHING, str(error))
        verdicts[name].record(store, run, name)
    return verdicts


def is_listed(finding: Finding, faults: Sequence[KnownFault]) -> bool:
    """Whether one of tonight's known faults is this finding. The store may remember another file's."""
    return any(fault.id == finding.id and fault.concerns(finding.target) for fault in faults)


def unlisted_failing(store: Store, batch: str, faults: Sequence[KnownFault], also: Collection[str] = ()) -> list[Entry]:
    """Returns the open findings that failed in `batch`, less the known faults whose ids are not in `also`."""
    return [
        entry
        for entry in store.findings()
        if entry.is_open and any(event.batch == batch and event.failed for event in entry.history)
        if entry.finding.id in also or not is_listed(entry.finding, faults)
    ]


def carried_over(entries: Sequence[Entry], targets: Sequence[Target]) -> Given:
    """Returns the causes of these targets' findings, for a campaign to avoid and so spend its time on new ones."""
    ways = [(each.name, each.settings()) for target in targets for each in (target, target.unoptimized())]
    met = [entry.finding for entry in entries if (entry.finding.target, entry.finding.settings) in ways]
    # Without the sorts, each night could keep one more unreduced kernel of one fault.
    sorts = frozenset(f"{finding.target} {finding.kind}" for finding in met)
    return Given(tuple(filter(None, map(cause_of, met))), sorts)


def _replay(judge: Judge, entry: Entry, task: Task, target: Target) -> ReplayResult:
    if remedy := remedy_for(judge, target):
        return ReplayResult(Shown.NOTHING, f"{target.name} is unavailable: {remedy}")
    return try_again(judge, entry, task, target)
