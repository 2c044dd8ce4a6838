"""Requests to GitHub's REST API, by its rules on paging, redirects and rate limits."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any

import httpx

from ..escaping import printable
from .access import Access

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "samebits"}
_TIMEOUT = 30  # GitHub itself gives up on a request after 10 seconds.
_PAUSE_BETWEEN_WRITES = 1
_FIRST_SECONDARY_WAIT = 60
_MOST_TRIES = 4
_MOST_REDIRECTS = 5
_MOST_PAGES = 5000
_HINTS = {
    401: "Check that GITHUB_TOKEN is right and has not expired.",
    403: "The token needs the permission `issues: write` on the repository.",
    404: "Check --repo and GITHUB_API_URL. GitHub says the same of a private repository that the token cannot see.",
    410: "The repository's issues may be switched off.",
}


class GitHubError(OSError):
    """A failed request. `status` is the HTTP status of a refusal, and 0 for any other failure."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(message)
        self.status = status


class Unanswered(GitHubError):
    """A request got no clear answer, so it may or may not have taken effect."""


class Client:
    """Sends one request at a time. `patience` is how many seconds it will wait for rate limits, in all."""

    def __init__(
        self,
        access: Access,
        patience: float,
        tell: Callable[[str], None] = lambda _: None,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        access.check()
        self.access, self.sleep, self._patience, self._tell = access, sleep, patience, tell
        self._base = httpx.URL(access.api_url)
        self._has_written = False
        self._pending_wait = 0.0
        # A proxy would read the token in plain HTTP, which is allowed only within this machine.
        is_secure = self._base.scheme == "https"
        headers = _HEADERS | {"Authorization": f"Bearer {access.token}"}
        self._http = httpx.Client(headers=headers, timeout=_TIMEOUT, trust_env=is_secure)

    def close(self) -> None:
        self._http.close()

    def call(self, method: str, path: str, body: Mapping[str, Any] | None = None) -> Any:
        return self._json(self._request(method, httpx.URL(self.access.api_url + path), body))

    def items(self, path: str, **query: str) -> Iterator[Any]:
        """Everything in a list, by following the `link` header."""
        url, seen = httpx.URL(self.access.api_url + path, params=query | {"per_page": "100"}), set()
        while url not in seen and len(seen) < _MOST_PAGES:
            seen.add(url)
            response = self._request("GET", url, None)
            page = self._json(response)
            if not isinstance(page, list):
                raise self._error(f"{_request_line(response.request)} did not give a list. Check GITHUB_API_URL.")
            yield from page
            if "next" not in response.links:
                return
            url = self._same_host_url(response, response.links["next"]["url"])
        raise self._error(f"the pages of {path} do not end")

    def _request(self, method: str, url: httpx.URL, body: Mapping[str, Any] | None) -> httpx.Response:
        tries = 0
        while True:
            tries += 1
            self._wait_for_turn(method)
            try:
                response = self._follow_redirects(method, url, body)
            except httpx.RequestError as error:
                trouble = f"no answer from {self._base.host}: {str(error) or type(error).__name__}"
                may_have_arrived = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            else:
                self._pending_wait = _wait_asked_for(response, tries)
                if response.is_success:
                    return response
                trouble, may_have_arrived = _error_message(response), True
                if _is_rate_limit(response):
                    if tries < _MOST_TRIES:
                        continue
                    raise self._error(trouble)
                if not response.is_server_error:
                    raise self._error(f"{trouble} {_HINTS.get(response.status_code, '')}", response.status_code)
            # Only a POST does harm when it is done twice.
            if method == "POST" and may_have_arrived:
                raise Unanswered(self._safe(trouble))
            if tries == _MOST_TRIES:
                raise self._error(trouble)
            self.sleep(2 ** (tries - 1))

    def _follow_redirects(self, method: str, url: httpx.URL, body: Mapping[str, Any] | None) -> httpx.Response:
        """Sends a request, and repeats it unchanged at each redirect as GitHub wants; httpx would make a POST a GET."""
        for _ in range(_MOST_REDIRECTS + 1):
            response = self._http.request(method, url, json=body)
            if not response.has_redirect_location or response.status_code == HTTPStatus.SEE_OTHER:
                return response
            url = self._same_host_url(response, response.headers["location"])
        raise self._error(f"{method} {url.path} was redirected more than {_MOST_REDIRECTS} times")

    def _same_host_url(self, response: httpx.Response, reference: str) -> httpx.URL:
        try:
            url = response.url.join(reference)
        except (httpx.InvalidURL, ValueError):
            raise self._error(f"the answer to {_request_line(response.request)} points to no valid address") from None
        if (url.scheme, url.netloc, url.userinfo) != (self._base.scheme, self._base.netloc, b""):
            where = f"{url.scheme}://{url.netloc.decode()}"
            raise self._error(
                f"the answer to {_request_line(response.request)} points to {where}, "
                "and the token goes only to the host in GITHUB_API_URL"
            )
        return url

    def _wait_for_turn(self, method: str) -> None:
        wait, self._pending_wait = math.ceil(self._pending_wait), 0
        if wait > self._patience:
            raise self._error(
                f"GitHub's rate limit lifts in {wait:,} seconds, which is past --max-wait. Run this again after that."
            )
        if wait:
            self._patience -= wait
            self._tell(f"Waiting {wait} s for GitHub's rate limit.")
            self.sleep(wait)
        elif method != "GET" and self._has_written:
            self.sleep(_PAUSE_BETWEEN_WRITES)
        self._has_written |= method != "GET"

    def _json(self, response: httpx.Response) -> Any:
        try:
            return response.json()
        except (ValueError, RecursionError):
            message = self._safe(f"the answer to {_request_line(response.request)} is not JSON. Check GITHUB_API_URL.")
            raise (Unanswered if response.request.method == "POST" else GitHubError)(message) from None

    def _error(self, message: str, status: int = 0) -> GitHubError:
        return GitHubError(self._safe(message), status)

    def _safe(self, message: str) -> str:
        return printable(" ".join(self.access.redacted(message).split()))[:600]


def _request_line(request: httpx.Request) -> str:
    return f"{request.method} {request.url.path}"


def _error_message(response: httpx.Response) -> str:
    try:
        answer = response.json()
        details = [item.get("message", item) if isinstance(item, dict) else item for item in answer.get("errors", [])]
        reason = ": ".join(map(str, [answer["message"], *details]))
    except (ValueError, RecursionError, KeyError, TypeError, AttributeError):
        reason = response.reason_phrase
    return f"GitHub answered {_request_line(response.request)} with {response.status_code}: {reason.rstrip('.')}."


def _is_rate_limit(response: httpx.Response) -> bool:
    says_so = "retry-after" in response.headers or _is_quota_spent(response) or "rate limit" in response.text.lower()
    return response.status_code == HTTPStatus.TOO_MANY_REQUESTS or (
        response.status_code == HTTPStatus.FORBIDDEN and says_so
    )


def _is_quota_spent(response: httpx.Response) -> bool:
    return response.headers.get("x-ratelimit-remaining") == "0"


def _wait_asked_for(response: httpx.Response, tries: int) -> float:
    """Seconds until the next request. A request that succeeds may also have been the last one allowed."""
    retry_after, reset = (response.headers.get(name, "") for name in ("retry-after", "x-ratelimit-reset"))
    waits = [float(retry_after)] if retry_after.isdecimal() and not response.is_success else []
    if _is_quota_spent(response) and reset.isdecimal():
        waits.append(int(reset) - _server_time(response) + 1)
    if waits:
        return max(1, *waits)
    return _FIRST_SECONDARY_WAIT * 2 ** (tries - 1) if _is_rate_limit(response) else 0


def _server_time(response: httpx.Response) -> float:
    try:
        return parsedate_to_datetime(response.headers.get("date", "")).timestamp()
    except ValueError:
        return time.time()
