"""Reads the TOML files that users write, and checks their tables."""

from __future__ import annotations

import difflib
import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

from ..errors import BadInput

MOST_BYTES = 16 << 20


def read_text(path: Path) -> str:
    """Reads a UTF-8 file, with `\\n` for every line ending and no byte order mark. Raises BadInput if it cannot."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise BadInput(f"{path} is larger than {MOST_BYTES >> 20} MiB")
        return data.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path} is not UTF-8, at line {line}") from None


def refuse_near_miss(path: Path, spellings: str, is_another: Callable[[Path], bool] = lambda _: False) -> None:
    """For an optional file that is absent: raises BadInput if a file beside it was surely meant to be it.

    `spellings` is a regular expression for such a name, once it is `squeezed`.
    """
    for other in sorted(path.parent.glob("*")):
        if re.fullmatch(spellings, squeezed(other.name)) and not other.is_dir() and not is_another(other):
            problem = "is a broken link" if other == path else f"would not be read: rename it to {path.name}"
            raise BadInput(f"{other} {problem}")


def squeezed(name: str) -> str:
    """Returns the name in lower case, with no punctuation or spaces."""
    return re.sub(r"[\W_]", "", name).lower()


def parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise BadInput(f"{path} is not valid TOML: {error}") from None
    except RecursionError:
        raise BadInput(f"{path} is nested too deeply") from None


def closest(name: str, choices: Collection[str]) -> str:
    """A hint to put after a complaint about `name`; empty if nothing is near."""
    return "".join(f" (did you mean {match!r}?)" for match in difflib.get_close_matches(name, list(choices), 1))


class Table:
    """A table that may have only `keys`. `where` starts each complaint."""

    def __init__(self, values: object, keys: Collection[str] | None, where: str) -> None:
        if not isinstance(values, dict):
            raise BadInput(f"{where} must be a table")
        for key in values:
            if keys is not None and key not in keys:
                raise BadInput(f"{where} has the unknown key {key!r}{closest(key, keys)}. It takes {', '.join(keys)}")
        self.values: Mapping[str, Any] = values
        self.where = where

    def text(self, key: str, required: bool = False) -> str:
        value = self._get(key, str, "a string", "")
        if required and not value.strip():
            raise BadInput(f"{self.where} needs {key!r}")
        return value

    def flag(self, key: str) -> bool:
        return self._get(key, bool, "true or false", False)

    def table(self, key: str) -> dict[str, Any]:
        return self._get(key, dict, "a table", {})

    def texts(self, key: str) -> tuple[str, ...]:
        """Returns the list of strings at `key`. One string stands for a list of one."""
        value = self.values.get(key, [])
        return self.as_texts(key, [value] if isinstance(value, str) else value)

    def as_texts(self, key: str, value: object) -> tuple[str, ...]:
        if not isinstance(value, list) or not all(isinstance(item, str) and item for item in value):
            raise BadInput(f"{self.where}: {key!r} must be a list of strings, none of them empty")
        return tuple(value)

    def _get(self, key: str, kind: type, described: str, default: Any) -> Any:
        value = self.values.get(key, default)
        if not isinstance(value, kind):
            raise BadInput(f"{self.where}: {key!r} must be {described}")
        return value
