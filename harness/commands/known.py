"""`samebits known`"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click

from ...oracles.nesting import deep_recursion
from ...reports.store import open_store, read_store
from ..campaign.listing import mark_listed
from ..conformance.listed import standing_with_checks
from ..errors import BadInput
from ..judge import Judge
from ..triage.findings import find_folders
from ..triage.known import KnownFault, Review, State, load_known
from ..triage.known.adding import with_folder
from ..triage.known.editing import save
from ..triage.known.records import reason_of
from .common import A_FINDING, Exit, Reply, Ui, known_path_option, out_option, subcommand
from .output.known import fault_json, known_json, show_known
from .output.tables import plain_table

_ACTIONS = ("list", "add", "check", "prune", "remove")
Listed = Mapping[str, KnownFault]


@subcommand(
    example=f"{A_FINDING}samebits known add\n"
    "samebits known add 1032f325 --reason 'fixed upstream, not yet released' --link https://example.org/bugs/12\n"
    "samebits known prune"
)
@click.argument("action", type=click.Choice(_ACTIONS), default="list")
@click.argument("references", metavar="[FINDING|FOLDER]...", nargs=-1)
@click.option("--reason", metavar="TEXT", help="For add: why the project lives with it.  [default: its cause]")
@click.option("--link", metavar="URL", help="For add: where it is reported.")
@known_path_option
@out_option
@deep_recursion()
def command(
    ui: Ui,
    action: str,
    references: tuple[str, ...],
    reason: str | None,
    link: str | None,
    known_path: Path | None,
    out: Path,
) -> Reply:
    """Keep the list of faults that the project lives with. They are steered round, and do not fail a run.

    \b
    list    shows them
    add     lists findings and failed conformance checks; by default all that are open in OUT
    check   runs their reproducers, and says which are fixed
    prune   does the same, and takes the fixed ones off the list
    remove  takes the named ones off the list
    """
    if action != "add" and (reason, link) != (None, None):
        raise click.UsageError("--reason and --link go with add")
    if reason is not None and not reason.strip():
        raise click.UsageError("--reason is empty")
    if action == "remove" and not references:
        raise click.UsageError("name the faults to remove")
    known = load_known(known_path, may_be_new=action == "add")
    assert known.path is not None
    listed = {fault.id: fault for fault in known.faults}
    if action == "add":
        given = {name: value for name, value in (("reason", reason), ("link", link)) if value is not None}
        reply = _add(ui, known.path, listed, references, given, out)
    else:
        chosen = [_named(reference, listed, known.path) for reference in references] or list(known.faults)
        if not chosen:
            ui.console.print(f"No fault is listed in {known.path}. `samebits known add` lists some.", soft_wrap=True)
        if action == "list":
            reply = _list(ui, chosen)
        elif action == "remove":
            reply = Reply({"removed": _drop(ui, known.path, chosen, out)})
        else:
            reply = _check(ui, known.path, chosen, action == "prune", out)
    return Reply({"file": str(known.path), **reply.data}, reply.status)


def _named(reference: str, listed: Listed, path: Path) -> KnownFault:
    matches = [reference] if reference in listed else [name for name in listed if name.startswith(reference)]
    if not reference or not matches:
        raise BadInput(f"{path} lists no fault {reference!r}")
    if len(matches) > 1:
        raise BadInput(f"{reference!r} could be any of {', '.join(matches)}")
    return listed[matches[0]]


def _list(ui: Ui, faults: Sequence[KnownFault]) -> Reply:
    rows = [
        [fault.id, ", ".join(fault.targets), fault.kind or f"checks: {len(fault.checks)}" * bool(fault.checks), reason]
        for fault, reason in zip(faults, map(reason_of, faults), strict=True)
    ]
    if rows:
        ui.console.print(plain_table(["Known fault", "Target", "Kind", "Reason"], rows))
    return Reply({"known": [fault_json(fault) for fault in faults]})


def _add(ui: Ui, path: Path, before: Listed, references: Sequence[str], given: dict[str, str], out: Path) -> Reply:
    folders = [folder for reference in references for folder in find_folders(reference, out)]
    if references and not folders:
        raise BadInput(f"there is no finding in {', '.join(references)}")
    listed = dict(before)
    with Judge() as judge:
        for folder in dict.fromkeys(folders or _open_folders(out)):
            fault = with_folder(judge, listed, folder)
            if fault is None:
                ui.console.print(f"{folder} no longer fails, and is not listed.", soft_wrap=True)
                continue
            # Unless it is named, a fault that is listed already keeps what its users wrote.
            listed[fault.id] = replace(fault, **given) if references or fault.id not in before else fault
    changed = [fault for name, fault in listed.items() if fault != before.get(name)]
    if changed:
        save(path, changed)
    _note_in_store(out, path)
    added = [fault.id for fault in changed if fault.id not in before]
    updated = [fault.id for fault in changed if fault.id in before]
    _list(ui, changed)
    ui.console.print(f"{path}: {len(added)} added, {len(updated)} updated, {len(listed)} in all.", soft_wrap=True)
    return Reply({"added": added, "updated": updated, "known": [fault_json(fault) for fault in listed.values()]})


def _open_folders(out: Path) -> list[Path]:
    if not out.is_dir():
        raise BadInput(f"there are no results in {out}: run `samebits fuzz` or `samebits conform` first, or give --out")
    with read_store(out) as store:
        closed = {entry.finding.id for entry in store.findings() if not entry.is_open}
    groups = [out / name for name in ("findings", "conformance") if (out / name).is_dir()]
    return [folder for group in groups for folder in find_folders(str(group), out) if folder.name not in closed]


def _check(ui: Ui, path: Path, faults: Sequence[KnownFault], prune: bool, out: Path) -> Reply:
    with Judge() as judge:
        results = [standing_with_checks(judge, fault) for fault in faults]
    checked = Review(tuple(standing for standing, _ in results))
    show_known(ui.console, checked)
    data = known_json(checked, {})
    if prune:
        shortened = [left for standing, left in results if standing.state is not State.FIXED and left != standing.fault]
        if shortened:
            save(path, shortened)
        data |= {"updated": [fault.id for fault in shortened], "removed": _drop(ui, path, checked.fixed, out)}
    unrun = [
        each.fault.id
        for each in checked.standings
        if each.state is State.UNCHECKED and (each.fault.kernel or each.fault.checks) and not each.fault.flaky
    ]
    if unrun:
        data["error"] = f"could not check {', '.join(unrun)}"
        ui.errors.print(f"error: {data['error']}", soft_wrap=True)
    return Reply(data, Exit.UNAVAILABLE if unrun else Exit.OK)


def _drop(ui: Ui, path: Path, faults: Sequence[KnownFault], out: Path) -> list[str]:
    ids = list(dict.fromkeys(fault.id for fault in faults))
    if ids:
        save(path, dropped=ids)
        _note_in_store(out, path)
    ui.console.print(f"{path}: {len(ids)} removed.", soft_wrap=True)
    return ids


def _note_in_store(out: Path, path: Path) -> None:
    """Marks the listed findings in the store now, so that the dashboard and issues need not wait for a campaign."""
    if (out / "findings").is_dir():
        with open_store(out) as store:
            mark_listed(store, load_known(path, may_be_new=True))
