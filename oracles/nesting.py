"""Room on the stack for the deepest trees that the language allows."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

MAX_EXPRESSION_DEPTH = 1000
MAX_STATEMENT_DEPTH = 500
_FRAMES_PER_LEVEL = 10

# All threads have one recursion limit, so the last to leave puts back what the first one found.
_limits_found: list[int] = []
_lock = threading.RLock()


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Raises the recursion limit for a block or a function. Comparing, hashing and pickling deep trees need it too."""
    with _lock:
        found = sys.getrecursionlimit()
        _limits_found.append(found)
        sys.setrecursionlimit(max(found, _FRAMES_PER_LEVEL * (MAX_EXPRESSION_DEPTH + MAX_STATEMENT_DEPTH)))
    try:
        yield
    finally:
        with _lock:
            sys.setrecursionlimit(_limits_found.pop())
