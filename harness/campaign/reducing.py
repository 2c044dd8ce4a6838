"""Reduces failures outside a campaign: for `samebits reduce`, and those that a night's campaigns have not reduced.

A night's are what a campaign kept unreduced when its time ran out, and findings' kernels that now fail in another way.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...reports.decoding import RecordError
from ...reports.findings import Finding, folder_of, read_finding
from ...reports.store import Entry, Run, Store, open_store
from ..errors import BadInput, Unavailable
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Task
from ..selection import named_in, select, targets_for
from ..targets import Target, TargetSettings, make_targets
from ..targets.outcomes import Outcome
from ..targets.usage import chosen_targets
from ..triage.findings import Discovery, FindingBundle, one_folder, recorded_targets
from ..triage.known import KnownFault, review
from ..triage.records import AnyFailure, Cause
from ..triage.replays import reproducer_of
from ..triage.steps import failures_in, judge_alone, judge_tasks, recognise, resolve
from ..userfiles import is_source, tasks_for
from ..userfunctions import Plan
from .driver import Executor
from .listing import is_listed, unlisted_failing
from .replaying import Replay, prior_causes

MOST_REDUCTIONS_A_NIGHT = 10
_SECONDS_FOR_ONE = 60.0


class Subject(NamedTuple):
    """What to reduce: tasks by where they come from. `finding` is the one that is being reduced again, if any."""

    tasks: Mapping[str, Task | FunctionTask]
    targets: Sequence[Target]
    finding: Finding | None = None

    @staticmethod
    def of(
        judge: Judge, reference: str, names: Sequence[str], settings: TargetSettings, seed: int, out: Path
    ) -> Subject:
        """Reads a user's file or package, a finding or a stored case."""
        if not is_source(Path(reference.partition("::")[0])):
            case = Replay.of(one_folder(reference, out), names, settings)
            return Subject(
                {case.finding.origin if case.finding else str(case.folder): case.task}, case.targets, case.finding
            )
        selection, tasks = select(judge.runner, named_in([reference])), {}
        if selection.errors:
            raise BadInput("\n".join(selection.errors))
        choices = [(path, choice) for path, own in selection.choices.items() for choice in own]
        if choices:
            targets = targets_for(make_targets(names, settings), settings, all(each.is_exported for _, each in choices))
        else:
            targets = chosen_targets(names, settings)
        for path, exports in selection.exports.items():
            found = tasks_for(path, seed, exports=exports, targets=targets, judge=judge)
            tasks |= {f"{path}: {export}": task for export, task in found.items()}
        for path, choice in choices:
            tasks[f"{path}: {choice.name}"] = Plan(seed).task(judge.runner, choice, targets)
        return Subject(tasks, targets)


def reduce_subject(judge: Judge, subject: Subject, seconds: float, out: Path) -> Iterator[tuple[Finding, Discovery]]:
    """Saves and yields a finding for each cause of the subject's failures, keeping a campaign's count of hits."""
    known: list[Cause] = []
    for origin, failure in _failures(judge, subject):
        if isinstance(found := resolve(judge, failure, known, seconds, origin), Cause):
            continue
        if all(cause.id != found.cause.id for cause in known):
            finding, old = found.bundle.finding, subject.finding
            with contextlib.suppress(RecordError):
                old = read_finding(folder_of(out, finding.id))
            if old and old.id == finding.id:
                finding = replace(finding, hits=old.hits, targets=list(dict.fromkeys(old.targets + finding.targets)))
                finding = replace(finding, line=finding.line or old.line)
            replace(found.bundle, finding=finding).save(out)
            yield finding, found
        known.append(found.cause)


def _failures(judge: Judge, subject: Subject) -> list[tuple[str, AnyFailure]]:
    """Returns each failure with its origin. If there is none, raises Unavailable for what was not judged."""
    judgements = judge_tasks(judge, subject.tasks, subject.targets)
    failures = [(name, each) for name, task in subject.tasks.items() for each in failures_in(task, judgements[name])]
    for target in () if failures else subject.targets:
        verdicts = [judgement.verdicts[target.name] for judgement in judgements.values()]
        if not any(verdict.outcome.judged for verdict in verdicts):
            raise Unavailable(f"{target.name} judged nothing: {verdicts[0].headline}")
        for origin, verdict in zip(judgements, verdicts, strict=True):
            if verdict.outcome is Outcome.UNJUDGED:
                raise Unavailable(f"{target.name} did not judge {origin}: {verdict.headline}")
    return failures


def drop_unreduced(subject: Subject, out: Path) -> str | None:
    """Drops the subject's unreduced finding, lest its fault count twice, and returns its id. A filed one stays."""
    old = subject.finding
    if old is None or old.reduced or old.flaky or not folder_of(out, old.id).is_dir():
        return None
    if tuple(subject.targets) != recorded_targets(old, (), TargetSettings()):
        return None
    with open_store(out) as store:
        return old.id if store.forget_unless_filed(old.id) else None


def due_for_reduction(store: Store, batch: str, faults: Sequence[KnownFault] = ()) -> list[Entry]:
    """Returns tonight's unreduced findings, less the flaky and the filed, whose issues need their ids."""
    filed = {issue.finding for issue in store.issues()}
    unreduced = [entry for entry in unlisted_failing(store, batch, faults) if not entry.finding.reduced]
    return [entry for entry in unreduced if entry.finding.id not in filed and not entry.finding.flaky]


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
        may_reduce = len(causes) + len(untraced) < MOST_REDUCTIONS_A_NIGHT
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
    met = prior_causes(unlisted_failing(store, run.batch, faults), [target]).causes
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
    task: Task | FunctionTask,
    target: Target,
    met: Sequence[Cause],
    faults: Sequence[KnownFault],
    origin: str,
    may_reduce: bool,
) -> tuple[str, FindingBundle | None]:
    """Returns the cause's id, which is empty if there is none to be sure of, and its finding if it was reduced now."""
    failure = judge_alone(judge, task, target)
    if not failure.verdict.fails:
        return "", None
    known = [*met, *review(judge, faults, [target]).causes]
    found = resolve(judge, failure, known, _SECONDS_FOR_ONE, origin) if may_reduce else recognise(judge, failure, known)
    if not isinstance(found, Discovery):
        return found.id if found else "", None
    # A known fault that did not account for the failure as it was does not excuse what reduction made of it.
    return ("", None) if is_listed(found.bundle.finding, faults) else (found.cause.id, found.bundle)
