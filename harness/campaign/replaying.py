"""Runs findings and stored cases again, which closes the findings that are fixed and reopens those that are back."""

from __future__ import annotations

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ...oracles.casefile import read_texts
from ...reports.findings import Finding
from ...reports.store import Entry, Run, Store
from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..judge.availability import remedy_for, require_with
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.pool import JudgeThreads
from ..judge.tasks import Task
from ..judge.verdicts import Judgement
from ..replies import Reply, exit_status
from ..results import finding_json, known_json, record_end
from ..targets import Target, TargetSettings
from ..targets.outcomes import Outcome
from ..targets.usage import chosen_targets
from ..triage.findings import read_folder, recorded_targets
from ..triage.known import KnownFault, KnownFaults, Review, review
from ..triage.records import AnyFailure
from ..triage.replays import (
    ReplayResult,
    Shown,
    cause_of,
    has_the_same_bits,
    reproducer_of,
    try_again,
)
from ..triage.steps import failures_in, recognise
from ..triage.stored import noted_target
from ..workers.process import WorkerDied
from .driver import Executor
from .ledger import Prior
from .listing import mark_listed
from .tally import Tally

_FIXED_REPLAYED = 200


@dataclass(frozen=True, slots=True)
class Replay:
    """A folder's case, and the targets to run it on. `finding` is None for a case of the corpus."""

    folder: Path
    finding: Finding | None
    task: Task | FunctionTask
    targets: tuple[Target, ...]

    @property
    def name(self) -> str:
        return self.finding.id if self.finding else self.folder.resolve().name

    @staticmethod
    def of(folder: Path, names: Sequence[str], settings: TargetSettings, failing_only: bool = False) -> Replay:
        """Reads a folder. Unless `names` are given, it runs on its own target, if any, or on the defaults."""
        finding, task = read_folder(folder, failing_only)
        if not names and (noted := noted_target(read_texts(folder)[1])):
            names = [noted]
        targets = recorded_targets(finding, names, settings) if finding else chosen_targets(names, settings)
        return Replay(folder, finding, task, targets)


def replay_cases(
    judge: Judge, store: Store, known: KnownFaults, cases: Sequence[Replay], options: dict[str, Any], jobs: int = 1
) -> tuple[Reply, list[Judgement]]:
    """Replays the cases, updates their findings, and stores the run with `options`."""
    started, tally = time.monotonic(), Tally()
    targets = list(dict.fromkeys(target for case in cases for target in case.targets))
    require_with(judge, targets)
    run = store.start_run("replay", options)
    pairs: list[tuple[Replay, Judgement]] = []
    # Times are disturbed least by one job.
    is_timed = any(isinstance(case.task, Task) and case.task.race for case in cases)
    with JudgeThreads(1 if is_timed else min(jobs, len(cases)), judge) as executor:
        futures = [executor.submit(_run_case, case, _own_entry(store, case)) for case in cases]
        for case, future in zip(cases, futures, strict=True):
            judgement, result, seconds = future.result()
            pairs.append((case, judgement))
            tally.count(judgement)
            tally.add(Tally(seconds=defaultdict(float, seconds)))
            result.record(store, run, case.name)
    failing, ids = [pair for pair in pairs if pair[1].failures], {case.name for case in cases}
    checked = review(judge, [fault for fault in known.faults if failing or fault.id in ids], targets)
    met = {case.name: _known_faults_met(judge, checked, case, judgement) for case, judgement in pairs}
    mark_listed(store, known, checked)

    asked = list(dict.fromkeys(target.name for target in targets))
    findings = [_still_failing(store, *pair) for pair in failing if not met[pair[0].name]]
    changes = {kind: [item.finding.id for item in items] for kind, items in store.changes(run.batch).items()}
    data = tally.summary(asked, None, time.monotonic() - started)
    data |= known_json(checked, Counter(name for ids in met.values() for name in ids))
    data |= {"findings": findings, "changes": changes, "run": run.id}
    # A finding that was not really run is not known to be fixed.
    errors = list(filter(None, (_why_not_judged(*pair) for pair in pairs))) or tally.idle_targets(asked)
    reply = Reply(data, exit_status(findings)).with_errors(["\n".join(errors)])
    record_end(store, run, reply)
    return reply, [judgement for _, judgement in pairs]


def _own_entry(store: Store, case: Replay) -> tuple[Entry, Mapping[str, str], Target] | None:
    """A finding's entry, files and target, if its stored kernel is replayed on its own target with its own options."""
    if case.finding is None or (stored := store.finding(case.finding.id)) is None:
        return None
    files = store.files(case.name)
    if any((case.folder / name).read_text("utf-8-sig") != files.get(name) for name in ("kernel.py", "case.json")):
        return None
    [own] = recorded_targets(stored.finding, (), TargetSettings())
    return (stored, files, own) if own in case.targets else None


def _run_case(
    judge: Judge, case: Replay, own: tuple[Entry, Mapping[str, str], Target] | None
) -> tuple[Judgement, ReplayResult, Mapping[str, float]]:
    """Returns a case's judgement, what that shows about its `own` finding, and the CPU time by phase."""
    # Alone, as a finding is a claim about its kernel alone.
    judgement = judge.judge([case.task], case.targets)[0]
    if own is None:
        return judgement, ReplayResult(Shown.NOTHING), judge.clock.take()
    entry, files, target = own
    still_fails = entry.is_open and judgement.verdicts[target.name].outcome == entry.finding.kind
    result = ReplayResult(Shown.FAILS) if still_fails else try_again(judge, entry, reproducer_of(files), target)
    return judgement, result, judge.clock.take()


def _known_faults_met(judge: Judge, checked: Review, case: Replay, judgement: Judgement) -> set[str]:
    """The ids of the known faults that account for a case's failures. Empty unless they account for all."""
    ids = set()
    for failure in failures_in(case.task, judgement):
        name = failure.target.name
        own = next((fault for fault in checked.in_force if fault.id == case.name and fault.concerns(name)), None)
        if own and case.finding and _fails_as_recorded(judge, case.finding, own, failure):
            ids.add(own.id)
        elif cause := recognise(judge, failure, checked.causes):
            ids.add(cause.id)
        else:
            return set()
    return ids


def _fails_as_recorded(judge: Judge, finding: Finding, fault: KnownFault, failure: AnyFailure) -> bool:
    """Whether a listed finding's kernel fails as it did, and not anew. Some entries go only by the kind of failure."""
    if failure.verdict.outcome != finding.kind:
        return False
    return not fault.as_cause().basis or has_the_same_bits(judge, finding, failure)


def _why_not_judged(case: Replay, judgement: Judgement) -> str:
    """Says why a case was not judged, or returns "". One of several targets may lack what the kernel uses."""
    if not any(verdict.outcome.judged for verdict in judgement.verdicts.values()):
        return f"no target judged {case.name}"
    for name, verdict in judgement.verdicts.items():
        if verdict.outcome is Outcome.UNJUDGED:
            return f"{name} did not judge {case.name}: {verdict.headline}"
    return ""


def _still_failing(store: Store, case: Replay, judgement: Judgement) -> dict[str, Any]:
    name, verdict = next(iter(judgement.failures.items()))
    finding = case.finding or Finding(case.name, name, verdict.outcome.value, verdict.headline)
    now = replace(finding, target=name, kind=verdict.outcome.value, targets=list(judgement.failures))
    stored = store.finding(case.name)
    return finding_json(now, case.folder) | {"state": stored and stored.state.value}


def due_for_replay(store: Store) -> list[Entry]:
    """Returns all open findings, and the most recently fixed ones."""
    entries = store.findings()
    fixed = sorted((entry for entry in entries if not entry.is_open), key=lambda entry: entry.changed.time)
    return [entry for entry in entries if entry.is_open] + fixed[-_FIXED_REPLAYED:]


def replay_all(executor: Executor, store: Store, run: Run, entries: Sequence[Entry]) -> dict[str, ReplayResult]:
    """Replays each finding on its own target, records that in the store, and returns the results by id."""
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


def prior_causes(entries: Sequence[Entry], targets: Sequence[Target]) -> Prior:
    """Returns the causes of these targets' findings, for a campaign to avoid and so spend its time on new ones."""
    configurations = [(each.name, each.settings()) for target in targets for each in (target, target.unoptimized())]
    met = [entry.finding for entry in entries if (entry.finding.target, entry.finding.settings) in configurations]
    # Without the categories, each night could keep one more unreduced kernel of one fault.
    categories = frozenset(f"{finding.target} {finding.kind}" for finding in met)
    return Prior(tuple(filter(None, map(cause_of, met))), categories)


def _replay(judge: Judge, entry: Entry, task: Task | FunctionTask, target: Target) -> ReplayResult:
    if remedy := remedy_for(judge, target):
        return ReplayResult(Shown.NOTHING, f"{target.name} is unavailable: {remedy}")
    return try_again(judge, entry, task, target)
