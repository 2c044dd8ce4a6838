"""Whose markers count. Anyone may open an issue, and a stranger's must not stand in for ours or be closed by us."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import quote

from .client import Client, GitHubError

_INSIDERS = ("OWNER", "MEMBER", "COLLABORATOR")
_MAY_CLOSE_ISSUES = ("admin", "maintain", "write", "triage")
# Only the repository's own workflows post under this name.
_WORKFLOWS = "github-actions[bot]"
_APP_SUFFIX = "[bot]"


@dataclass(frozen=True, slots=True)
class Author:
    """The author of an issue or comment. An insider belongs to the repository; no app is, as it may echo strangers."""

    login: str
    is_insider: bool
    is_app: bool

    @staticmethod
    def of(item: Mapping[str, Any]) -> Author:
        user = item["user"] if isinstance(item.get("user"), dict) else {}
        login = str(user.get("login") or "")
        is_app = user.get("type") == "Bot" or login.endswith(_APP_SUFFIX)
        return Author(login, item.get("author_association") in _INSIDERS and not is_app, is_app)


class Authors:
    """Decides whose issues and comments count as ours. Asks GitHub only about outsiders, and once for each."""

    def __init__(self, client: Client, repo: str, trusted: Collection[str] = ()) -> None:
        self._client, self._repo = client, repo
        self._answers = {login.lower(): True for login in (*trusted, _WORKFLOWS)}

    def add(self, author: Author) -> None:
        self._answers[author.login.lower()] = True

    def is_ours(self, author: Author) -> bool:
        if author.is_insider or not author.login:
            return author.is_insider
        login = author.login.lower()
        if login not in self._answers:
            self._answers[login] = (
                login == self._own_app
                if author.is_app
                else login == self._own_user or self._may_close_issues(author.login)
            )
        return self._answers[login]

    def may_be_ours(self, author: Author) -> bool:
        """Whether the author is ours, or is a person and the server will not say whose the token is."""
        return self.is_ours(author) or (bool(author.login) and not author.is_app and self._own_user is None)

    @cached_property
    def _own_user(self) -> str | None:
        """The token's user; empty for an app's token, such as a workflow's; None if the server will not say."""
        answer = self._asked("GET", "/user")
        if isinstance(answer, dict) and answer.get("login"):
            return str(answer["login"]).lower()
        return "" if isinstance(answer, GitHubError) and "by integration" in str(answer) else None

    @cached_property
    def _own_app(self) -> str:
        """The token's app, or empty. The REST API does not tell an app its own name."""
        if self._own_user:
            return ""
        # GitHub Enterprise Server has REST under /api/v3, and GraphQL at /api/graphql.
        path = "/../graphql" if self._client.access.api_url.endswith("/api/v3") else "/graphql"
        match self._asked("POST", path, {"query": "{ viewer { login } }"}):
            case {"data": {"viewer": {"login": str(login)}}}:
                return login.lower().removesuffix(_APP_SUFFIX) + _APP_SUFFIX if self._own_user == "" else login.lower()
        return ""

    def _may_close_issues(self, login: str) -> bool:
        """Whether GitHub lets this user close issues. A private member of the organization looks like an outsider."""
        answer = self._asked("GET", f"/repos/{self._repo}/collaborators/{quote(login, safe='')}/permission")
        return isinstance(answer, dict) and any(
            answer.get(key) in _MAY_CLOSE_ISSUES for key in ("permission", "role_name")
        )

    def _asked(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        """GitHub's answer to the request, or the GitHubError if it refused. Other failures are raised."""
        try:
            return self._client.call(method, path, body)
        except GitHubError as error:
            if not error.status:
                raise
            return error
