"""`samebits known`"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

import click

from ...oracles.nesting import deep_recursion
from ..campaign.listing import add_faults, check_faults, named_fault, remove_faults
from ..replies import Reply
from ..results import fault_json
from ..triage.known import load_known
from .common import A_FINDING, Ui, known_path_option, out_option, subcommand
from .output.campaign import Summary, reason_text, show_known
from .output.tables import plain_table

_ACTIONS = ("list", "add", "check", "prune", "remove")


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
    path = known.path
    assert path is not None
    if action == "add":
        texts = {name: value for name, value in (("reason", reason), ("link", link)) if value is not None}
        reply = add_faults(path, known, references, texts, out, ui.console.print)
        added, updated, listed = (reply.data[key] for key in ("added", "updated", "known"))
        _show_list(ui, [fault for fault in listed if fault["id"] in added + updated])
        ui.console.print(f"{path}: {len(added)} added, {len(updated)} updated, {len(listed)} in all.")
        return reply.with_data(file=str(path))
    chosen = [named_fault(known, reference) for reference in references] or known.faults
    if not chosen:
        ui.console.print(f"No fault is listed in {path}. `samebits known add` lists some.")
    if action == "list":
        reply = Reply({"known": list(map(fault_json, chosen))})
        _show_list(ui, reply.data["known"])
    elif action == "remove":
        reply = Reply({"removed": remove_faults(path, chosen, out)})
    else:
        reply = check_faults(path, chosen, action == "prune", out)
        show_known(ui.console, reply.data)
    if "removed" in reply.data:
        ui.console.print(f"{path}: {len(reply.data['removed'])} removed.")
    return reply.with_data(file=str(path))


def _show_list(ui: Ui, faults: Sequence[Summary]) -> None:
    rows = []
    for fault in faults:
        kind = fault["kind"] or (f"checks: {len(fault['checks'])}" if fault["checks"] else "")
        rows.append([fault["id"], ", ".join(fault["targets"]), kind, reason_text(fault)])
    if rows:
        ui.console.print(plain_table(["Known fault", "Target", "Kind", "Reason"], rows))
