"""What our compiler makes of a kernel, before outside tools. A mutant that changes none of it changes no result."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ...compiler import driver
from ...compiler.backends.selection import Key
from ..targets.postc import PostcTarget
from .rows import table_reader


class Trace(NamedTuple):
    """A compilation's fingerprint: the `digest` of the emitted code (None if none), and the selection `rows` read."""

    digest: bytes | None
    rows: frozenset[Key] = frozenset()


class _RecordingTable(dict[Key, Any]):
    """A selection table that notes which rows are read. Changing any other could not change a byte."""

    def __init__(self, rows: Mapping[Key, Any]) -> None:
        super().__init__(rows)
        self.read: set[Key] = set()

    def __getitem__(self, key: Key) -> Any:
        self.read.add(key)
        return super().__getitem__(key)

    def get(self, key: Key, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 - that would be this very method


def trace(target: PostcTarget, source: str, export: str) -> Trace:
    """Compiles a kernel as far as its emitted code, and returns the Trace. It runs in a worker."""
    options = target.with_options(verify=False).options
    names = vars(table_reader(target.name))
    table = names["SELECTION"]
    names["SELECTION"] = recording = _RecordingTable(table)
    try:
        files = driver.emit(driver.lower(target.prepare(source, export, {}), options), options)
    except Exception:  # the judge will say what it was
        return Trace(None)
    finally:
        names["SELECTION"] = table
    return Trace(hashlib.sha256(repr(files).encode()).digest(), frozenset(recording.read))
