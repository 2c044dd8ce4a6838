"""What our compiler makes of a kernel, before any outside tool. A fault that changes none of it changes no result."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from ...compiler import driver
from ...compiler.backends.selection import Key
from ..targets.postc import PostcTarget
from .rows import rows_read


class Trace(NamedTuple):
    """`digest` is of the emitted code, and None if there is none. `rows` are those read from the selection table."""

    digest: bytes | None
    rows: frozenset[Key] = frozenset()


def trace(target: PostcTarget, source: str, export: str) -> Trace:
    """Runs in a worker."""
    options = target.with_options(verify=False).options
    with rows_read(options.backend) as rows:
        try:
            files = driver.emit(driver.lower(target.prepare(source, export, {}), options), options)
        except Exception:  # the judge will say what it was
            return Trace(None)
    return Trace(hashlib.sha256(repr(files).encode()).digest(), frozenset(rows))
