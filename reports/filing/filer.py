"""Goes through the findings, and brings their issues in step with them or says how it would."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from http import HTTPStatus
from pathlib import PurePath

from ..findings import Finding
from ..store import Entry, Store, StoreError
from . import drafts
from .access import Access
from .client import GitHubError, Unanswered
from .notes import Note
from .plan import Action, Ticket, change_for, note_of, why_not_open, why_unchanged
from .privacy import without_values
from .tracker import Posted, Tracker

HELD_BACK = "held back by --limit"
_SECONDS_TO_SETTLE = 3


@dataclass(frozen=True, slots=True)
class Step:
    """What was done for one finding, or would be. With no `action`, `reason` says why; with one, why it failed."""

    finding: str
    action: Action | None = None
    reason: str = ""
    ticket: Ticket | None = None
    title: str = ""
    body: str = ""


@dataclass(frozen=True, slots=True)
class Filer:
    """Opens, closes and reopens issues. With no `tracker` nothing is sent, and the store stands in for GitHub.

    What may hold values from a user's arguments is withheld, unless it is to go `with_values`.
    """

    store: Store
    repo: str
    access: Access
    tracker: Tracker | None
    limit: int
    labels: Sequence[str] = ()
    named: Collection[str] = ()
    with_values: bool = False

    def steps(self, entries: Sequence[Entry]) -> Iterator[Step]:
        """Handles each finding, most hits first, and yields its step once that is done and recorded."""
        recorded = {
            issue.finding: Ticket.from_issue(issue)
            for issue in self.store.issues(self.repo)
            if not self.tracker or issue.details.get("api_url", self.access.api_url) == self.access.api_url
        }
        if self.tracker and entries:
            self.tracker.refresh()
        attempts, runs = 0, self.store.runs()
        for entry in sorted(entries, key=lambda entry: (-entry.finding.hits, entry.finding.id)):
            objection = why_not_open(entry, self.named, runs) or ("" if attempts < self.limit else HELD_BACK)
            step = self._step(entry, recorded.get(entry.finding.id), objection)
            attempts += step.action is Action.OPEN
            is_opened = step.action is Action.OPEN and not step.reason
            try:
                step = self._close_if_duplicate(self.tracker, step) if self.tracker and is_opened else step
            finally:
                yield step  # The issue is there even if that look fails.

    def _step(self, entry: Entry, ticket: Ticket | None, objection: str) -> Step:
        """Opens or updates one finding's issue, if need be. `objection` is a reason not to open a new one."""
        finding = entry.finding.id
        posted = None
        if self.tracker:
            posted = self.tracker.numbered(ticket.number) if ticket else None
            # A repository that was made anew may have given the number to another issue.
            if ticket and posted and posted.finding != finding and posted.ticket.identity != ticket.identity:
                posted = ticket = None
            # A record that names no author is from when any app's issue was taken for ours.
            if posted and ticket and not ticket.author and self.tracker.is_another_apps(posted):
                posted = ticket = None
            posted = posted or self.tracker.first_about(finding)
            if ticket and not posted:
                return Step(finding, reason="its issue was deleted, or moved out of the token's reach", ticket=ticket)
            if not posted and (doubtful := self.tracker.doubtful_about(finding)):
                # Neither filed again nor changed, since either could be wrong.
                return Step(finding, reason="already filed", ticket=doubtful.ticket)
            ticket = posted and self._current(self.tracker, entry, posted, ticket)
        if ticket is None:
            if objection:
                return Step(finding, reason=objection)
            draft = drafts.issue(self._shareable(entry), self._files(entry), note_of(entry))
            step = Step(finding, Action.OPEN, title=draft.title, body=draft.body)
        elif action := change_for(entry, ticket):
            note = note_of(entry)
            body = drafts.comment(self._shareable(entry), note, self._commit_at(entry, note))
            step = Step(finding, action, ticket=ticket, body=body)
        else:
            step = Step(finding, reason=why_unchanged(entry, ticket), ticket=ticket)
            return self._recorded(step) if self.tracker else step
        return self._sent(self.tracker, step, note_of(entry), posted) if self.tracker else step

    def _current(self, tracker: Tracker, entry: Entry, posted: Posted, recorded: Ticket | None) -> Ticket:
        """The issue with the last note on it. Comments are read only if they could make a difference."""
        ticket = posted.ticket
        if recorded and recorded.number == ticket.number:
            ticket = replace(ticket, said_fixed=recorded.said_fixed, said_at=recorded.said_at)
            if ticket.is_open == entry.is_open != ticket.said_fixed:
                return ticket
        for note in tracker.notes_on(posted, entry.finding.id) if posted.has_comments else []:
            if note.time >= ticket.said_at:
                ticket = replace(ticket, said_fixed=note.fixed, said_at=note.time)
        return ticket

    def _sent(self, tracker: Tracker, step: Step, note: Note, posted: Posted | None) -> Step:
        try:
            return self._changed(tracker, step, note, posted) if posted else self._opened(tracker, step)
        except GitHubError as error:
            # These concern the one issue, such as a locked one, and must not hold up the others for ever.
            if error.status == HTTPStatus.UNPROCESSABLE_ENTITY or (posted and error.status == HTTPStatus.FORBIDDEN):
                return replace(step, reason=str(error))
            raise

    def _opened(self, tracker: Tracker, step: Step) -> Step:
        try:
            posted = tracker.open(drafts.Draft(step.title, step.body), self.labels)
        except Unanswered as error:
            tracker.client.sleep(_SECONDS_TO_SETTLE)
            tracker.refresh()
            if not (posted := tracker.first_about(step.finding)):
                raise _unconfirmed(error, f"the issue for {step.finding}") from None
        return self._recorded(replace(step, ticket=posted.ticket))

    def _close_if_duplicate(self, tracker: Tracker, step: Step) -> Step:
        """Closes our new issue if another machine just filed one with a lower number: GitHub has no lock to take."""
        tracker.refresh()
        first, ours = tracker.first_about(step.finding), step.ticket
        if first is None or ours is None or first.ticket.number >= ours.number:
            return step
        tracker.set_state(ours.number, "closed", "not_planned")
        step = self._recorded(Step(step.finding, reason="another machine filed it first", ticket=first.ticket))
        tracker.comment(ours.number, f"Duplicate of #{first.ticket.number}")
        return step

    def _changed(self, tracker: Tracker, step: Step, note: Note, posted: Posted) -> Step:
        """Closes or reopens the issue, then comments: last, so its note proves the change whole even after a crash."""
        ticket = replace(posted.ticket, is_open=not note.fixed, said_fixed=note.fixed, said_at=note.time)
        if ticket.is_open != posted.ticket.is_open:
            tracker.set_state(ticket.number, *(("open", "reopened") if ticket.is_open else ("closed", "completed")))
        try:
            tracker.comment(ticket.number, step.body)
        except Unanswered as error:
            tracker.client.sleep(_SECONDS_TO_SETTLE)
            if note not in tracker.notes_on(posted, step.finding):
                raise _unconfirmed(error, f"the comment on #{ticket.number}") from None
        return self._recorded(replace(step, ticket=ticket))

    def _recorded(self, step: Step) -> Step:
        if step.ticket is None:
            return step
        try:
            self.store.put_issue(step.ticket.to_issue(self.repo, step.finding, self.access.api_url))
        except OSError as error:
            if step.action is None:
                raise
            done = f"GitHub has taken the request to {step.action} {step.ticket.url}, and the next run will see that"
            raise StoreError(f"{error}\n{done}.") from None
        return step

    def _commit_at(self, entry: Entry, note: Note) -> str:
        runs = {event.run for event in entry.history if event.time == note.time}
        return next((str(run.machine.get("commit", "")) for run in self.store.runs() if run.id in runs), "")

    def _shareable(self, entry: Entry) -> Finding:
        """The finding with the token redacted, since a tool may have printed its environment. It stays `private`
        only if its values were withheld."""
        finding = without_values(entry.finding) if self._withholds(entry) else replace(entry.finding, private=False)
        # The folders above a user's file are their own affair.
        finding = replace(finding, line=finding.line and PurePath(finding.line).name)
        return drafts.with_texts(finding, self.access.redacted)

    def _files(self, entry: Entry) -> dict[str, str]:
        files = {} if self._withholds(entry) else self.store.files(entry.finding.id)
        return {name: self.access.redacted(content) for name, content in files.items()}

    def _withholds(self, entry: Entry) -> bool:
        return entry.finding.private and not self.with_values


def _unconfirmed(error: Unanswered, what: str) -> GitHubError:
    return GitHubError(f"{error} So far {what} has not appeared. The next run looks for it before it posts again.")
