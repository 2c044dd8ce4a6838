"""Decodes stored JSON into the classes that declare it."""

from __future__ import annotations

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec

T = TypeVar("T")
_LARGEST_FILE = 64 << 20


class RecordError(ValueError):
    """A stored record cannot be read."""


def read_json(path: Path) -> Any:
    """Returns the file's JSON. Unlike msgspec's parser, `json` takes all that it writes, such as NaN."""
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise ValueError(f"it is larger than {_LARGEST_FILE >> 20} MiB")
        return json.loads(content)
    except (OSError, ValueError, RecursionError) as error:
        raise RecordError(f"{path} cannot be read: {getattr(error, 'strerror', None) or error}") from None


def decode(
    record: Any, kind: type[T], where: object, version: int | None = None, hook: Callable[[Any, Any], Any] | None = None
) -> T:
    """Returns `record` as a `kind`, or raises a RecordError that names `where` and the field.

    If `version` is given, the record's "format" must be that. `hook` decodes the types that msgspec does not know.
    """
    try:
        if version is not None and (found := msgspec.convert(record, _Versioned).format) != version:
            raise RecordError(f"{where} has format {found}, and this version of samebits reads format {version}")
        return msgspec.convert(record, kind, dec_hook=hook)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise RecordError(f"{where} is not valid: {error}") from None


class _Versioned(msgspec.Struct):
    format: int
