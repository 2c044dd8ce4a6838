"""Where GitHub is, and the token for it."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

DEFAULT_API_URL = "https://api.github.com"
# Anything shorter is no real token, and would be found in ordinary words.
_SHORTEST_SECRET = 6


class AccessError(ValueError):
    """The repository's name, the address or the token will not do. The message repeats neither of the last two."""


@dataclass(frozen=True, slots=True)
class Access:
    api_url: str
    token: str = field(repr=False)

    @staticmethod
    def from_environment(environment: Mapping[str, str]) -> Access:
        api_url = environment.get("GITHUB_API_URL", "").strip().rstrip("/") or DEFAULT_API_URL
        return Access(api_url, environment.get("GITHUB_TOKEN", "").strip())

    def check(self) -> None:
        if not self.token:
            raise AccessError("--send needs GITHUB_TOKEN, set to a token that may write the repository's issues")
        if not re.fullmatch("[!-~]+", self.token):
            raise AccessError("GITHUB_TOKEN has a space, a line break or a character outside ASCII in it")
        try:
            parts = urlsplit(self.api_url)
            is_address = parts.scheme in ("http", "https") and parts.port != 0 and bool(parts.hostname)
        except ValueError:
            raise AccessError(f"GITHUB_API_URL is not an address like {DEFAULT_API_URL}") from None
        if not is_address or not re.fullmatch(r"(?:(?![?#])[!-~])+", self.api_url):
            raise AccessError(f"GITHUB_API_URL is not an address like {DEFAULT_API_URL}")
        if "@" in parts.netloc:
            raise AccessError("GITHUB_API_URL has a user or password in it: give the token in GITHUB_TOKEN alone")
        if parts.scheme == "http" and not _is_loopback(parts.hostname or ""):
            raise AccessError(
                "GITHUB_API_URL must start with https://, or the token would cross a network in the clear"
            )

    def redacted(self, text: str) -> str:
        return text.replace(self.token, "[GITHUB_TOKEN]") if len(self.token) >= _SHORTEST_SECRET else text


def repository_name(given: str) -> str:
    if not re.fullmatch(r"[\w-]+/(?!\.\.?$)[\w.-]+", given, re.ASCII):
        raise AccessError("--repo takes OWNER/NAME, such as team/compiler, and not an address")
    return given.removesuffix(".git")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
