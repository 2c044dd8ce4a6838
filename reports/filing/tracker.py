"""A repository's issues."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from .authors import Author, Authors
from .client import Client, GitHubError
from .drafts import Draft
from .notes import Note, note_in
from .plan import Ticket

# A list may lag behind a write, so each look at what has changed overlaps the last.
_OVERLAP_SECONDS = 300


@dataclass(frozen=True, slots=True)
class Posted:
    """An issue as GitHub gave it. `finding` is empty if its body has no marker."""

    ticket: Ticket
    finding: str
    author: Author
    has_comments: bool


class Tracker:
    def __init__(self, client: Client, repo: str, trusted: Collection[str] = ()) -> None:
        self.client = client
        self.passed_over: dict[int, Posted] = {}
        self._authors = Authors(client, repo, trusted)
        self._path = f"/repos/{repo}/issues"
        self._marked: dict[int, Posted] = {}
        self._newest_change = 0.0

    def refresh(self) -> None:
        """Reads all issues the first time, and later those that have changed.

        Search would be cheaper, but its index lags. Labels will not do either: people remove them, and GitHub drops
        those of a token that may not push. With the oldest first, a new issue shifts no page.
        """
        query = {"state": "all", "sort": "created", "direction": "asc"}
        if self._newest_change:
            since = datetime.fromtimestamp(self._newest_change - _OVERLAP_SECONDS, UTC)
            query["since"] = since.strftime("%Y-%m-%dT%H:%M:%SZ")
        newest = self._newest_change
        for item in self.client.items(self._path, **query):
            posted = self._posted(item)
            newest = max(newest, _timestamp(item.get("updated_at")))
            if posted.finding and item.get("pull_request") is None:
                self._marked[posted.ticket.number] = posted
        self._newest_change = newest

    def first_about(self, finding: str) -> Posted | None:
        """Our lowest-numbered issue about the finding, or None. Strangers' issues are noted in `passed_over`."""
        for number, posted in sorted(self._marked.items()):
            if posted.finding == finding:
                if self._authors.is_ours(posted.author):
                    return posted
                self.passed_over[number] = posted
        return None

    def doubtful_about(self, finding: str) -> Posted | None:
        """An issue that was passed over, but whose author may be the token's user."""
        about = (posted for posted in self.passed_over.values() if posted.finding == finding)
        return next((posted for posted in about if self._authors.may_be_ours(posted.author)), None)

    def is_another_apps(self, posted: Posted) -> bool:
        return posted.author.is_app and not self._authors.is_ours(posted.author)

    def numbered(self, number: int) -> Posted | None:
        """The issue with this number, even if moved or without its marker. None if deleted or out of reach."""
        try:
            return self._marked.get(number) or self._posted(self.client.call("GET", f"{self._path}/{number}"), number)
        except GitHubError as error:
            if error.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE):
                return None
            raise

    def notes_on(self, posted: Posted, finding: str) -> list[Note]:
        """The notes on the finding in the issue's comments, oldest first, by those who could have closed it."""
        notes = []
        for item in self.client.items(f"{self._path}/{posted.ticket.number}/comments"):
            if not isinstance(item, dict):
                raise GitHubError("GitHub gave something that is not a comment. Check GITHUB_API_URL.")
            note, author = note_in(str(item.get("body") or "")), Author.of(item)
            if not note or note.finding != finding:
                continue
            if (author.login and author.login == posted.author.login) or self._authors.is_ours(author):
                notes.append(note)
        return notes

    def open(self, draft: Draft, labels: Sequence[str]) -> Posted:
        request = {"title": draft.title, "body": draft.body} | ({"labels": list(labels)} if labels else {})
        posted = self._posted(self.client.call("POST", self._path, request))
        self._authors.add(posted.author)
        self.passed_over = {n: each for n, each in self.passed_over.items() if each.author.login != posted.author.login}
        return posted

    def comment(self, number: int, body: str) -> None:
        self.client.call("POST", f"{self._path}/{number}/comments", {"body": body})

    def set_state(self, number: int, state: str, reason: str) -> None:
        self.client.call("PATCH", f"{self._path}/{number}", {"state": state, "state_reason": reason})

    def _posted(self, item: Any, number: int | None = None) -> Posted:
        """Decodes an issue from GitHub's JSON. One that was moved keeps the old `number`, which still reaches it."""
        if not isinstance(item, dict) or not isinstance(item.get("number"), int):
            raise GitHubError("GitHub gave something that is not an issue. Check GITHUB_API_URL.")
        note = note_in(str(item.get("body") or ""))
        is_open = item.get("state") != "closed"
        ticket = Ticket(
            number=number or item["number"],
            url=self.client.access.redacted(str(item.get("html_url") or "")),
            is_open=is_open,
            identity=str(item.get("id", "")),
            is_declined=not is_open and item.get("state_reason") in ("not_planned", "duplicate"),
            closed_at=_timestamp(item.get("closed_at")),
            said_fixed=False,
            said_at=note.time if note else 0.0,
            author=Author.of(item).login,
        )
        return Posted(ticket, note.finding if note else "", Author.of(item), item.get("comments") != 0)


def _timestamp(stamp: object) -> float:
    try:
        return datetime.fromisoformat(str(stamp)).timestamp()
    except ValueError:
        return 0.0
