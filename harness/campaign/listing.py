"""Keeps the known-faults file, and tells the store which of its findings the file lists."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from pathlib import Path

from ...reports.findings import Finding
from ...reports.store import Entry, Run, Store, open_store, read_store
from ..conformance.listed import standing_with_checks
from ..errors import BadInput
from ..judge import Judge
from ..judge.ordinary.verdicts import FunctionTask
from ..replies import Reply
from ..results import fault_json, known_json
from ..triage.findings import find_folders
from ..triage.known import KnownFault, KnownFaults, Review, State, load_known
from ..triage.known.adding import with_folder
from ..triage.known.editing import save
from ..triage.known.records import reason_of


def mark_listed(store: Store, known: KnownFaults, checked: Review | None = None) -> None:
    """Marks the findings that are known faults, except fixed ones, so that those are reported if they come back."""
    if known.path is None:
        return
    gone = checked.fixed if checked else ()
    reasons = {fault.id: reason_of(fault) for fault in known.faults if fault not in gone}
    with store.transaction():
        for entry in store.findings():
            store.set_listed(entry.finding.id, reasons.get(entry.finding.id))


def close_fixed(store: Store, run: Run, checked: Review) -> None:
    """Closes the open findings of known faults whose reproducers have just agreed on their own targets."""
    for fault in checked.fixed:
        if (entry := store.finding(fault.id)) and entry.is_open and fault.concerns(entry.finding.target):
            store.record_replay(run, fault.id, failed=False)


def is_listed(finding: Finding, faults: Sequence[KnownFault]) -> bool:
    """Whether one of these known faults is this finding. The store may remember another file's."""
    return any(fault.id == finding.id and fault.concerns(finding.target) for fault in faults)


def unlisted_failing(store: Store, batch: str, faults: Sequence[KnownFault], also: Collection[str] = ()) -> list[Entry]:
    """Returns the open findings that failed in `batch`, less the known faults whose ids are not in `also`."""
    return [
        entry
        for entry in store.findings()
        if entry.is_open and any(event.batch == batch and event.failed for event in entry.history)
        if entry.finding.id in also or not is_listed(entry.finding, faults)
    ]


def named_fault(known: KnownFaults, reference: str) -> KnownFault:
    """Returns the fault whose id is, or else starts with, `reference`."""
    listed = {fault.id: fault for fault in known.faults}
    matches = [reference] if reference in listed else [name for name in listed if name.startswith(reference)]
    if not reference or not matches:
        raise BadInput(f"{known.path} lists no fault {reference!r}")
    if len(matches) > 1:
        raise BadInput(f"{reference!r} could be any of {', '.join(matches)}")
    return listed[matches[0]]


def add_faults(
    path: Path,
    known: KnownFaults,
    references: Sequence[str],
    texts: dict[str, str],
    out: Path,
    say: Callable[[str], None],
) -> Reply:
    """Lists the named findings and failed checks, or all that are open in `out`. `texts` are a reason and a link."""
    folders = [folder for reference in references for folder in find_folders(reference, out)]
    if references and not folders:
        raise BadInput(f"there is no finding in {', '.join(references)}")
    before = {fault.id: fault for fault in known.faults}
    listed = dict(before)
    with Judge() as judge:
        for folder in dict.fromkeys(folders or _open_folders(out)):
            fault = with_folder(judge, listed, folder)
            if fault is None:
                say(f"{folder} no longer fails, and is not listed.")
                continue
            # Unless it is named, a fault that is listed already keeps what its users wrote.
            listed[fault.id] = replace(fault, **texts) if references or fault.id not in before else fault
    changed = [fault for name, fault in listed.items() if fault != before.get(name)]
    if changed:
        save(path, changed)
    for fault in changed:
        if isinstance(task := fault.task(), FunctionTask) and task.private:
            say(f"The entry {fault.id} may hold values from your arguments. Read it before you commit {path}.")
    _note_in_store(out, path)
    added = [fault.id for fault in changed if fault.id not in before]
    updated = [fault.id for fault in changed if fault.id in before]
    return Reply({"added": added, "updated": updated, "known": [fault_json(fault) for fault in listed.values()]})


def _open_folders(out: Path) -> list[Path]:
    if not out.is_dir():
        raise BadInput(f"there are no results in {out}: run `samebits fuzz` or `samebits conform` first, or give --out")
    with read_store(out) as store:
        closed = {entry.finding.id for entry in store.findings() if not entry.is_open}
    groups = [out / name for name in ("findings", "conformance") if (out / name).is_dir()]
    return [folder for group in groups for folder in find_folders(str(group), out) if folder.name not in closed]


def check_faults(path: Path, faults: Sequence[KnownFault], prune: bool, out: Path) -> Reply:
    """Runs the faults' reproducers and checks. With `prune`, those that now agree are taken off the list."""
    with Judge() as judge:
        results = [standing_with_checks(judge, fault) for fault in faults]
    checked = Review(tuple(standing for standing, _ in results))
    data = known_json(checked, {})
    if prune:
        shortened = [left for standing, left in results if standing.state is not State.FIXED and left != standing.fault]
        if shortened:
            save(path, shortened)
        data |= {"updated": [fault.id for fault in shortened], "removed": remove_faults(path, checked.fixed, out)}
    unrun = [
        each.fault.id
        for each in checked.standings
        if each.state is State.UNCHECKED and (each.fault.kernel or each.fault.checks) and not each.fault.flaky
    ]
    return Reply(data).with_errors([f"could not check {', '.join(unrun)}"] if unrun else [])


def remove_faults(path: Path, faults: Sequence[KnownFault], out: Path) -> list[str]:
    ids = list(dict.fromkeys(fault.id for fault in faults))
    if ids:
        save(path, dropped=ids)
        _note_in_store(out, path)
    return ids


def _note_in_store(out: Path, path: Path) -> None:
    """Marks the listed findings in the store now, so that the dashboard and issues need not wait for a campaign."""
    if (out / "findings").is_dir():
        with open_store(out) as store:
            mark_listed(store, load_known(path, may_be_new=True))
