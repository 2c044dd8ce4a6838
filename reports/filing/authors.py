"""Whose markers count. Anyone may open an issue, and a stranger's must not stand in for ours or be closed by us."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from .client import Client, GitHubError

_OUTSIDERS = ("NONE", "CONTRIBUTOR", "FIRST_TIMER", "FIRST_TIME_CONTRIBUTOR", "MANNEQUIN")
_MAY_CLOSE_ISSUES = ("admin", "maintain", "write", "triage")


@dataclass(frozen=True, slots=True)
class Author:
    """An insider is an owner, a member, a collaborator, or an app, which one of those must have installed."""

    login: str
    is_insider: bool

    @staticmethod
    def of(item: Mapping[str, Any]) -> Author:
        user = item["user"] if isinstance(item.get("user"), dict) else {}
        is_insider = item.get("author_association") not in _OUTSIDERS or user.get("type") == "Bot"
        return Author(str(user.get("login", "")), is_insider)


class Authors:
    """Asks GitHub only about outsiders, and once for each."""

    def __init__(self, client: Client, repo: str, trusted: Collection[str] = ()) -> None:
        self._client, self._repo = client, repo
        self._answers = {login.lower(): True for login in trusted}

    def add(self, author: Author) -> None:
        self._answers[author.login.lower()] = True

    def is_ours(self, author: Author) -> bool:
        if author.is_insider:
            return True
        login = author.login.lower()
        if login not in self._answers:
            self._answers[login] = login == self._own_login or self._may_close_issues(author.login)
        return self._answers[login]

    def is_stranger(self, author: Author) -> bool:
        """Not if the server will not say whose the token is: it may be this author's, and we must not file twice."""
        return not self.is_ours(author) and self._own_login is not None

    @cached_property
    def _own_login(self) -> str | None:
        """Empty for an app's token, such as a workflow's, which is no user's."""
        answer = self._asked("/user")
        if isinstance(answer, dict) and answer.get("login"):
            return str(answer["login"]).lower()
        return "" if isinstance(answer, GitHubError) and "by integration" in str(answer) else None

    def _may_close_issues(self, login: str) -> bool:
        """A member of the organization looks like an outsider if the membership is private."""
        answer = self._asked(f"/repos/{self._repo}/collaborators/{quote(login, safe='')}/permission")
        return isinstance(answer, dict) and any(
            answer.get(key) in _MAY_CLOSE_ISSUES for key in ("permission", "role_name")
        )

    def _asked(self, path: str) -> Any:
        """The answer, or the refusal."""
        try:
            return self._client.call("GET", path)
        except GitHubError as error:
            if not error.status:
                raise
            return error
