"""`samebits replay`"""

from __future__ import annotations

import os
import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from ...oracles import casefile
from ...reports.findings import Finding
from ...reports.store import FILE_NAME, Run, Store, read_store
from ..campaign.listing import mark_listed
from ..campaign.tally import Tally
from ..errors import BadInput
from ..judge import Judge
from ..judge.availability import require_with
from ..judge.tasks import Task
from ..judge.verdicts import Judgement
from ..targets import Target, TargetSettings
from ..targets.outcomes import Outcome
from ..targets.usage import require_used
from ..triage import Failure, recognise
from ..triage.findings import find_folders, read_folder, recorded_targets
from ..triage.known import KnownFault, KnownFaults, Review, review
from ..triage.replays import has_the_same_bits, on_failing_inputs, reproducer_of, try_again
from .campaigns import open_results, record_end
from .common import A_FINDING, Reply, Ui, chosen_targets, known_option, out_option, subcommand, target_options
from .output.campaign import exit_status, idle_targets, tally_json
from .output.known import known_json, show_known
from .output.tables import finding_json, plain_table, verdict_cell


@dataclass(frozen=True, slots=True)
class _Entry:
    folder: Path
    finding: Finding | None
    task: Task
    targets: tuple[Target, ...]

    @property
    def name(self) -> str:
        return self.finding.id if self.finding else self.folder.resolve().name


@subcommand(example=f"{A_FINDING}samebits replay 1032f325\nsamebits replay .samebits/findings --targets c,qbe")
@click.argument("references", metavar="FINDING|FOLDER...", nargs=-1, required=True)
@target_options
@known_option
@out_option
def command(
    ui: Ui, references: tuple[str, ...], names: tuple[str, ...], settings: TargetSettings, known: KnownFaults, out: Path
) -> Reply:
    """Run findings again, to see whether they still fail.

    A finding is named by its id or its folder, and a folder of findings stands for them all. Each runs on its own
    target with the options that it was found with, but with today's CC and QBE. If it then agrees, it is fixed. A case
    of the corpus runs on every target.
    """
    started = time.monotonic()
    # Replaying a case of the corpus leaves no folder of results behind.
    is_kept = os.access(out, os.W_OK) and any((out / name).exists() for name in (FILE_NAME, "findings"))
    with open_results(ui, out) if is_kept else read_store(out) as store, Judge() as judge:
        entries = [_entry(folder, names, settings) for folder in _folders(references, out)]
        targets = list(dict.fromkeys(target for entry in entries for target in entry.targets))
        require_used(settings, targets)
        require_with(judge, targets)
        run = store.start_run("replay", {"references": references, "targets": names})
        # One at a time, as a finding is a claim about its kernel alone.
        pairs = [(entry, judge.judge([entry.task], entry.targets)[0]) for entry in entries]
        tally = Tally()
        tally.seconds.update(judge.clock.take())
        for entry, judgement in pairs:
            tally.count(judgement)
            _record(judge, store, run, entry, judgement)
        any_fails = any(judgement.failures for _, judgement in pairs)
        ids = {entry.name for entry in entries}
        checked = review(judge, [fault for fault in known.faults if any_fails or fault.id in ids], targets)
        excuses = {entry.name: _excuses(judge, checked, entry, judgement) for entry, judgement in pairs}
        mark_listed(store, known, checked)
        reply = _conclude(ui, store, run, pairs, tally, checked, excuses, time.monotonic() - started)
        record_end(store, run, reply)
    return reply


def _record(judge: Judge, store: Store, run: Run, entry: _Entry, judgement: Judgement) -> None:
    """Updates a finding's state, but only from its stored kernel, replayed on its own target with its own options."""
    if entry.finding is None or (stored := store.finding(entry.finding.id)) is None:
        return
    files = store.files(entry.name)
    if any((entry.folder / name).read_text("utf-8-sig") != files.get(name) for name in ("kernel.py", "case.json")):
        return
    [own] = recorded_targets(stored.finding, (), TargetSettings())
    if own not in entry.targets:
        return
    if stored.is_open and judgement.verdicts[own.name].outcome == stored.finding.kind:
        store.record_replay(run, entry.name, failed=True)
    else:
        try_again(judge, stored, reproducer_of(files), own).record(store, run, entry.name)


def _excuses(judge: Judge, checked: Review, entry: _Entry, judgement: Judgement) -> set[str]:
    """The ids of the known faults that account for a case's failures. Empty unless they account for all."""
    ids = set()
    for name, verdict in judgement.failures.items():
        failure = Failure(entry.task, judgement.targets[name], verdict)
        own = next((fault for fault in checked.in_force if fault.id == entry.name and fault.concerns(name)), None)
        if own and entry.finding and _fails_as_recorded(entry.finding, own, failure):
            ids.add(own.id)
        elif cause := recognise(judge, failure, checked.causes):
            ids.add(cause.id)
        else:
            return set()
    return ids


def _fails_as_recorded(finding: Finding, fault: KnownFault, failure: Failure) -> bool:
    """Whether a listed finding's kernel fails as it did, and not anew. Some entries go only by the kind of failure."""
    if failure.verdict.outcome != finding.kind:
        return False
    return not fault.as_cause().basis or has_the_same_bits(finding, failure)


def _conclude(
    ui: Ui,
    store: Store,
    run: Run,
    pairs: list[tuple[_Entry, Judgement]],
    tally: Tally,
    checked: Review,
    excuses: Mapping[str, set[str]],
    seconds: float,
) -> Reply:
    rows = [
        [entry.name, name, verdict_cell(verdict), verdict.headline]
        for entry, judgement in pairs
        for name, verdict in judgement.verdicts.items()
    ]
    ui.console.print(plain_table(["Case", "Target", "Now", "Detail"], rows))
    show_known(ui.console, checked)
    changes = {kind: [item.finding.id for item in items] for kind, items in store.changes(run.batch).items()}
    for kind in ("fixed", "regressed"):
        if changes[kind]:
            ui.console.print(f"Now {kind}: {', '.join(changes[kind])}.", soft_wrap=True)
    failing = [(entry, judgement) for entry, judgement in pairs if judgement.failures]
    ui.console.print(f"Still failing: {len(failing)} of {len(pairs)}.")

    hits = Counter(name for ids in excuses.values() for name in ids)
    states = {item.finding.id: item.state.value for item in store.findings()}
    unexcused = [pair for pair in failing if not excuses[pair[0].name]]
    findings = [_still_failing(*pair) | {"state": states.get(pair[0].name)} for pair in unexcused]
    asked = list(dict.fromkeys(target.name for entry, _ in pairs for target in entry.targets))
    data = tally_json(tally, asked, None, seconds) | known_json(checked, hits)
    data |= {"findings": findings, "changes": changes, "run": run.id}
    # A finding that was not really run is not known to be fixed.
    unrun = filter(None, (_why_not_judged(*pair) for pair in pairs))
    error = "\n".join(unrun) or idle_targets(tally, asked)
    if error:
        ui.errors.print(f"error: {error}", soft_wrap=True)
        data["error"] = error
    return Reply(data, exit_status(bool(data["findings"]), error))


def _folders(references: tuple[str, ...], out: Path) -> list[Path]:
    folders = {folder.resolve(): folder for reference in references for folder in find_folders(reference, out)}
    if not folders:
        raise BadInput(f"there is no finding in {', '.join(references)}")
    return list(folders.values())


def _entry(folder: Path, names: tuple[str, ...], settings: TargetSettings) -> _Entry:
    finding, task = read_folder(folder)
    targets = recorded_targets(finding, names, settings) if finding else chosen_targets(names, settings)
    # Were its other inputs run too, they could agree while the one that failed goes unjudged.
    return _Entry(folder, finding, on_failing_inputs(task, casefile.read_case(folder)) if finding else task, targets)


def _why_not_judged(entry: _Entry, judgement: Judgement) -> str:
    """Says why a case was not judged, or returns "". One of several targets may lack what the kernel uses."""
    if not any(verdict.outcome.judged for verdict in judgement.verdicts.values()):
        return f"no target judged {entry.name}"
    for name, verdict in judgement.verdicts.items():
        if verdict.outcome is Outcome.UNJUDGED:
            return f"{name} did not judge {entry.name}: {verdict.headline}"
    return ""


def _still_failing(entry: _Entry, judgement: Judgement) -> dict[str, Any]:
    name, verdict = next(iter(judgement.failures.items()))
    finding = entry.finding or Finding(entry.name, name, verdict.outcome.value, verdict.headline)
    now = replace(finding, target=name, kind=verdict.outcome.value, targets=list(judgement.failures))
    return finding_json(now, entry.folder)
