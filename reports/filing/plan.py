"""What a finding's issue needs, given what the store and the issue say. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from enum import StrEnum

from ..store import Entry, Issue, Run, State
from ..store.records import REGRESSED
from .notes import Note


class Action(StrEnum):
    OPEN = "open"
    CLOSE = "close"
    REOPEN = "reopen"


@dataclass(frozen=True, slots=True)
class Ticket:
    """A finding's issue. `said_fixed` and `said_at` are from the last note on it, whichever machine wrote that.

    `identity` is GitHub's id for it, which unlike its number is never given to another.
    """

    number: int
    url: str
    is_open: bool
    identity: str = ""
    is_declined: bool = False
    closed_at: float = 0.0
    said_fixed: bool = False
    said_at: float = 0.0
    author: str = ""

    def to_issue(self, repo: str, finding: str, api_url: str) -> Issue:
        details = {name: getattr(self, name) for name in _DETAILS} | {"api_url": api_url}
        return Issue(repo, finding, self.number, self.url, "open" if self.is_open else "closed", details=details)

    @staticmethod
    def from_issue(issue: Issue) -> Ticket:
        details = {name: issue.details[name] for name in _DETAILS if name in issue.details}
        return Ticket(issue.number, issue.url, issue.state == "open", **details)


_DETAILS = ("identity", "is_declined", "closed_at", "said_fixed", "said_at", "author")


def note_of(entry: Entry) -> Note:
    if entry.state is State.FIXED:
        return Note(entry.finding.id, True, entry.changed.time)
    # A folder that was copied in bears the time of the copy, which is no evidence that it still fails.
    failures = (event for event in entry.history if event.failed and event.batch != "folders")
    return Note(entry.finding.id, False, max((event.time for event in failures), default=0.0))


def why_not_open(entry: Entry, named: Collection[str], runs: Iterable[Run]) -> str:
    """Why a finding that has no issue does not get one; empty if it does."""
    if not entry.is_open:
        return "fixed before it was filed"
    if entry.finding.id in named:
        return ""
    if entry.listed is not None:
        return "listed as a known fault"
    broken = {run.batch for run in runs if entry.finding.target in run.summary.get("compiled_nothing", ())}
    if broken and all(event.batch in broken for event in entry.history if event.hits):
        return "seen only while its target compiled nothing: name it to file it"
    if entry.finding.flaky:
        return "flaky: name it to file it"
    # Its id is that of one kernel and not of a cause, so the same fault would be filed again under another.
    return "" if entry.finding.reduced else "not reduced: run `samebits reduce` on it"


def change_for(entry: Entry, ticket: Ticket) -> Action | None:
    """Whether to close the issue, reopen it, or (None) leave it.

    The newer evidence wins, so an old store undoes nothing. What people decide stands until the finding changes.
    """
    now = note_of(entry)
    if ticket.is_declined or now.time < ticket.said_at:
        return None
    if now.fixed != ticket.said_fixed:
        return Action.CLOSE if now.fixed else Action.REOPEN
    came_back = entry.changed.time if entry.state is State.REGRESSED else 0.0
    if not ticket.is_open and came_back > ticket.said_at and came_back >= ticket.closed_at:
        return Action.REOPEN
    # A reopening that was cut off before its comment has left the note of the fix before.
    was_back = any(event.kind == REGRESSED and event.time > ticket.said_at for event in entry.history)
    return Action.CLOSE if now.fixed and ticket.is_open and was_back else None


def why_unchanged(entry: Entry, ticket: Ticket) -> str:
    if ticket.is_declined:
        return "closed as not planned, or as a duplicate"
    if entry.is_open == ticket.is_open:
        return "already filed" if ticket.is_open else "already closed"
    return "closed on GitHub, but not seen to be fixed here" if entry.is_open else "open on GitHub, but fixed here"
