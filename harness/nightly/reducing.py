"""Reduces what a campaign kept as it stood when its time ran out. Until then it has no cause, and is not filed."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ...reports.store import Entry, Run, Store
from ..campaign.driver import Executor
from ..campaign.verdicts import reproducer_of
from ..explain import Cause, Failure, explain, recognise
from ..findings import Dossier, explained_dossier, recorded_targets
from ..judge import Judge
from ..targets import Target, TargetSettings
from ..tasks import Task
from .replaying import carried_over, failing_in

_MOST_A_NIGHT = 10
_SECONDS_FOR_ONE = 60.0


def due_for_reduction(store: Store, batch: str) -> list[Entry]:
    """One that was filed as it is keeps its id, for its issue's sake."""
    filed = {issue.finding for issue in store.issues()}
    raw = [entry for entry in failing_in(store, batch) if not entry.finding.reduced and not entry.finding.flaky]
    return [entry for entry in raw if entry.finding.id not in filed and entry.listed is None][:_MOST_A_NIGHT]


def reduce_all(executor: Executor, store: Store, run: Run, entries: Sequence[Entry]) -> None:
    """Each gives way to the finding of its cause. One at a time, since the next may have the same cause."""
    hits: Counter[str] = Counter()
    for finding in (entry.finding for entry in entries):
        [target] = recorded_targets(finding, (), TargetSettings())
        known = carried_over(failing_in(store, run.batch), [target]).causes
        task = reproducer_of(store.files(finding.id))
        name, dossier = executor.submit(_cause_of, task, target, known, finding.origin).result()
        if name in ("", finding.id):
            continue
        hits[name] += finding.hits
        with store.transaction():
            if dossier:
                store.put_finding(replace(dossier.finding, hits=hits[name]), dossier.files)
            store.count_hits(run, name, hits[name], finding.targets)
        # Apart from that, since it also removes a folder, which no transaction would bring back.
        store.forget_unless_filed(finding.id)
    store.write_folders()


def _cause_of(
    judge: Judge, task: Task, target: Target, known: Sequence[Cause], origin: str
) -> tuple[str, Dossier | None]:
    """Its id, which is empty if the kernel does not fail now; and its finding, unless it is `known`."""
    failure = Failure(task, target, judge.judge([task], [target])[0].rulings[target.name])
    if not failure.ruling.outcome.failed:
        return "", None
    if cause := recognise(judge, failure, known):
        return cause.id, None
    dossier = explained_dossier(judge, target, explain(judge, failure, known, _SECONDS_FOR_ONE), origin)
    return dossier.finding.id, dossier
