"""What our compiler makes of a kernel, before outside tools. A mutant that changes none of it changes no result."""

from __future__ import annotations

import hashlib
from typing import NamedTuple

from ...compiler import driver
from ...compiler.backends.selection import Key
from ..targets.postc import PostcTarget
from .rows import rows_read


class Trace(NamedTuple):
    """A compilation's fingerprint: the `digest` of the emitted code (None if none), and the selection `rows` read."""

    digest: bytes | None
    rows: frozenset[Key] = frozenset()


def trace(target: PostcTarget, source: str, export: str) -> Trace:
    """Compiles a kernel as far as its emitted code, and returns the Trace. It runs in a worker."""
    options = target.with_options(verify=False).options
    with rows_read(options.backend) as rows:
        try:
            files = driver.emit(driver.lower(target.prepare(source, export, {}), options), options)
        except Exception:  # the judge will say what it was
            return Trace(None)
    return Trace(hashlib.sha256(repr(files).encode()).digest(), frozenset(rows))
