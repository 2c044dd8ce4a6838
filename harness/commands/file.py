"""`samebits file`"""

from __future__ import annotations

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
from rich.text import Text

from ...reports.escaping import printable
from ...reports.filing.access import Access, AccessError, repository_name
from ...reports.filing.client import Client, GitHubError
from ...reports.filing.filer import HELD_BACK, Filer, Step
from ...reports.filing.plan import Action
from ...reports.filing.tracker import Tracker
from ...reports.store import Entry, open_store, read_store
from ..errors import BadInput, Unavailable
from ..replies import Reply
from ..targets import TargetSettings, make_targets
from .common import Ui, comma_list, out_option, subcommand
from .output.tables import plain_table

_DONE = {Action.OPEN: "Opened", Action.CLOSE: "Closed", Action.REOPEN: "Reopened"}


@subcommand(
    example="samebits file --repo team/compiler\n"
    "samebits file --repo team/compiler --send --label fuzzing  # with GITHUB_TOKEN set"
)
@click.argument("references", metavar="[FINDING]...", nargs=-1)
@click.option("--repo", required=True, metavar="OWNER/NAME", help="The repository on GitHub.")
@click.option("--send", is_flag=True, help="Really post, with GITHUB_TOKEN, to GITHUB_API_URL if that is set.")
@click.option("--targets", default="", metavar="NAME,…", help="Only the findings of these targets and their variants.")
@click.option("--label", "labels", multiple=True, metavar="NAME", help="A label for new issues; may be repeated.")
@click.option("--trust", "trusted", multiple=True, metavar="LOGIN", help="A user or app whose issues count as ours.")
@click.option(
    "--limit",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    metavar="N",
    help="Try to open at most N issues.",
)
@click.option(
    "--max-wait",
    type=click.IntRange(min=0),
    default=300,
    show_default=True,
    metavar="SECONDS",
    help="How long to wait for GitHub's rate limits, in all.",
)
@click.option("--with-values", is_flag=True, help="Include what may hold values from your own arguments.")
@out_option
def command(
    ui: Ui,
    references: tuple[str, ...],
    repo: str,
    send: bool,
    targets: str,
    labels: tuple[str, ...],
    trusted: tuple[str, ...],
    limit: int,
    max_wait: int,
    with_values: bool,
    out: Path,
) -> Reply:
    """Open a GitHub issue for each new finding, close it when it is fixed, and reopen it if it comes back.

    Without --send, this shows what it would post, and neither reaches GitHub nor changes anything.
    """
    access = Access.from_environment(os.environ)
    steps: list[Step] = []
    errors = []
    with contextlib.ExitStack() as stack:
        try:
            repo = repository_name(repo)
            client = (
                stack.enter_context(contextlib.closing(Client(access, max_wait, ui.errors.print))) if send else None
            )
        except AccessError as error:
            raise BadInput(str(error)) from None
        store = stack.enter_context(open_store(out) if send and out.is_dir() else read_store(out))
        if send and out.is_dir():
            stack.enter_context(store.exclusive("file"))
        ui.warn(store.warnings)
        entries = _chosen(store.findings(), references, targets, out)
        named = [entry.finding.id for entry in entries] if references else []
        tracker = Tracker(client, repo, trusted) if client else None
        filer = Filer(store, repo, access, tracker, limit, labels, named, with_values)
        try:
            for step in filer.steps(entries):
                steps.append(step)
                _show(ui, step, send)
        except GitHubError as error:
            errors.append(str(error))
    for number, posted in tracker.passed_over.items() if tracker else ():
        whose = f"#{number} has the marker of {posted.finding}, but is from an outsider, {posted.author.login}"
        ui.warn([f"{whose}. It was not touched; --trust makes it count."])
    errors = [f"{step.finding}: {step.reason}" for step in steps if step.action and step.reason] + errors
    _show_totals(ui, steps, send, repo if entries else "", out)
    return Reply(_json(steps, repo, send)).with_errors(errors)


def _chosen(entries: Sequence[Entry], references: Sequence[str], targets: str, out: Path) -> list[Entry]:
    wanted = set()
    for reference in references:
        start = Path(reference).name
        matches = [entry.finding.id for entry in entries if start and entry.finding.id.startswith(start)]
        if not matches:
            raise BadInput(f"{reference!r} is not the id of a finding in {out}")
        if len(matches) > 1:
            raise BadInput(f"{reference!r} could be any of {', '.join(matches)}")
        wanted.update(matches)
    names = set(comma_list(targets))
    # A target that has no findings is no error, but a name that is no target's is.
    for name in sorted(names.difference(*map(_names_of, entries))):
        with contextlib.suppress(Unavailable):
            make_targets([name], TargetSettings())
    return [
        entry
        for entry in entries
        if (not wanted or entry.finding.id in wanted) and (not names or names & _names_of(entry))
    ]


def _names_of(entry: Entry) -> set[str]:
    return {entry.finding.target, entry.finding.target.partition(":")[0]}


def _show(ui: Ui, step: Step, sent: bool) -> None:
    if step.action is None or step.reason:
        return
    issue = f"#{step.ticket.number}" if step.ticket else "an issue"
    if sent:
        url = step.ticket.url if step.ticket else ""
        ui.console.print(printable(f"{_DONE[step.action]} {issue} for {step.finding}: {url}"))
        return
    heading = printable(f"Would {step.action} {issue} for {step.finding}")
    ui.console.print(Text(f"{heading}: {step.title}" if step.title else f"{heading}, saying:", "bold"))
    ui.console.print(f"\n{step.body}")


def _show_totals(ui: Ui, steps: Sequence[Step], sent: bool, repo: str, out: Path) -> None:
    if not repo:
        ui.console.print(f"There are no findings to file in {out}.")
        return
    rows = [
        [printable(step.finding), f"#{step.ticket.number}" if step.ticket else "", step.reason]
        for step in steps
        if step.action is None
    ]
    if rows:
        ui.console.print(plain_table(["Left alone", "Issue", "Why"], rows))
    counts = {action: sum(step.action is action and not step.reason for step in steps) for action in Action}
    words = {action: _DONE[action].lower() if sent else f"to {action}" for action in Action}
    ui.console.print(f"{repo}: {', '.join(f'{counts[action]} {words[action]}' for action in Action)}.")
    if not sent:
        ui.console.print("Nothing was sent. --send first looks on GitHub for what other machines have filed.")


def _json(steps: Sequence[Step], repo: str, sent: bool) -> dict[str, Any]:
    def record(step: Step) -> dict[str, Any]:
        ticket = step.ticket
        return {"finding": step.finding, "number": ticket and ticket.number, "url": ticket and ticket.url}

    return {
        "repo": repo,
        "sent": sent,
        "actions": [
            record(step)
            | {"action": step.action, "title": step.title, "body": step.body, "done": sent and not step.reason}
            for step in steps
            if step.action
        ],
        "left_alone": [record(step) | {"reason": step.reason} for step in steps if not step.action],
        "held_back": [step.finding for step in steps if step.reason == HELD_BACK],
    }
