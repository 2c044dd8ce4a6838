"""Keeps the values of a variant's `env`, which may be licence keys, out of everything that is shown or stored."""

from __future__ import annotations

import json
import re
import shlex
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

Variables = Iterable[tuple[str, str]]

# A value such as "1" or "true" is also an ordinary part of messages, so it is hidden only after its variable's name.
_ORDINARY = re.compile(r".{0,3}|[a-z]{4,5}")
_SHORTEST_FRAGMENT = 6
# These keys of a record hold the user's kernel, options and paths, which must stay exact. No tool has written them.
_VERBATIM = ("source", "inputs", "differences", "settings", "options", "machine", "identity", "origin", "folder")
_VERBATIM += ("target", "culprit", "stage")


class Secret(str):
    """The value of a variable in a variant's `env`. Tracebacks that print arguments do not show it."""

    __slots__ = ()

    def __repr__(self) -> str:
        return "Secret(…)"


def without_secrets(variables: Variables) -> dict[str, str | None]:
    """The variables as a reproducer may hold them: with None for each value that it must ask for."""
    return {name: None if isinstance(value, Secret) else value for name, value in variables}


def asking_in_shell(name: str) -> str:
    """A line of a shell script that stops unless the variable is set."""
    return f': "${{{name}?set it to its value in the env of the variant}}"; export {name}'


def project_secrets(*folders: Path) -> set[tuple[str, str]]:
    """The `env` of every variant in a pyproject.toml in or above these folders. Invalid ones are passed over."""
    found = set()
    for folder in {each for start in folders for each in (start.absolute(), *start.absolute().parents)}:
        try:
            data = (folder / "pyproject.toml").read_bytes()
            variants = tomllib.loads(data.decode(json.detect_encoding(data)))["tool"]["samebits"]["variants"].values()
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
        tables = [each["env"] for each in variants if isinstance(each, dict) and isinstance(each.get("env"), dict)]
        found |= {(name, value) for table in tables for name, value in table.items() if isinstance(value, str)}
    return found


@dataclass(frozen=True)
class Redactor:
    """Replaces each value with its variable's name in brackets, as in `bad licence [LICENCE_KEY]`."""

    secrets: frozenset[tuple[str, str]] = frozenset()

    @staticmethod
    def of(variables: Variables) -> Redactor:
        """A redactor for those of the variables whose values are Secret."""
        return Redactor(frozenset((name, value) for name, value in variables if isinstance(value, Secret)))

    @staticmethod
    def of_project(*folders: Path) -> Redactor:
        """A redactor for the secrets of the projects that hold the current folder and these."""
        return Redactor(frozenset(project_secrets(Path.cwd(), *folders)))

    def text(self, text: str) -> str:
        if not self.secrets:
            return text
        for name, value in sorted(self.secrets):
            if _ORDINARY.fullmatch(value):
                text = re.sub(rf"(\b{re.escape(name)}\W{{1,4}}){re.escape(value)}(?!\w)", rf"\1[{name}]", text)
        text = self._pattern.sub(lambda match: self._placeholders[match[0]], text) if self._placeholders else text
        for spelling, placeholder in self._placeholders.items():
            text = text if spelling == placeholder else _without_fragments(text, spelling, placeholder)
        return text

    def record(self, value: Any, is_output: bool = False) -> Any:
        """JSON data with its messages redacted. A string without a space is an id or a name, and is left alone."""
        if isinstance(value, str):
            return self.text(value) if is_output or " " in value else value
        if isinstance(value, list):
            return [self.record(item, is_output) for item in value]
        if not isinstance(value, dict):
            return value
        return {
            self.record(key): item
            if key in _VERBATIM
            else self.record(item, key in ("versions", "detail") or is_output)
            for key, item in value.items()
        }

    def may_occur_in(self, encoded: str) -> bool:
        """Whether a JSON text may hold a secret: a quick test. If it is False, `record` would change nothing."""
        return any(clue in encoded for clue in self._clues)

    @cached_property
    def _clues(self) -> set[str]:
        names = [name for name, value in self.secrets if _ORDINARY.fullmatch(value)]
        ends = [end for text in self._placeholders for end in (text[:_SHORTEST_FRAGMENT], text[-_SHORTEST_FRAGMENT:])]
        return {json.dumps(clue)[1:-1] for clue in (*names, *ends)}

    @cached_property
    def _placeholders(self) -> dict[str, str]:
        """Maps each spelling of a secret to its placeholder, and that to itself, so redacting twice is harmless."""
        pairs = [(text, f"[{name}]") for name, value in sorted(self.secrets) for text in _spellings(value)]
        return dict(pairs) | {placeholder: placeholder for _, placeholder in pairs}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, sorted(self._placeholders, key=len, reverse=True))))


def _spellings(value: str) -> list[str]:
    """The value itself, quoted for Python, JSON or a shell, and as it is in the summary of a cause."""
    plain = "".join(value)
    spellings = [plain, repr(plain)[1:-1], json.dumps(plain)[1:-1], " ".join(plain.split())]
    spellings += [shlex.quote(plain)] * ("'" in plain)
    summarized = re.sub(r"\b(0x[0-9a-f]+|\d+)\b", "N", plain)
    spellings += [summarized] * bool(re.search("[A-MO-Za-z]{2}", summarized))
    return [text for text in dict.fromkeys(spellings) if not _ORDINARY.fullmatch(text)]


def _without_fragments(text: str, value: str, placeholder: str) -> str:
    """Redacts what cutting long output leaves of a value: its start at the text's end, or its end at a line's start."""
    if len(value) <= _SHORTEST_FRAGMENT:
        return text
    start, end = value[:_SHORTEST_FRAGMENT], value[-_SHORTEST_FRAGMENT:]
    if start in text and (size := _overlap(text, value)):
        text = text[:-size] + placeholder
    if end in text:
        lines = [(line, _overlap(value, line)) for line in text.split("\n")]
        text = "\n".join(placeholder + line[size:] if size else line for line, size in lines)
    return text


def _overlap(first: str, second: str) -> int:
    """The length of the longest end of `first` that `second` starts with, or 0 if that is too short to tell."""
    sizes = range(min(len(first), len(second)), _SHORTEST_FRAGMENT - 1, -1)
    return next((size for size in sizes if first.endswith(second[:size])), 0)
