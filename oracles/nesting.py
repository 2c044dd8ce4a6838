"""Room on the stack for the deepest trees that the language allows."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_EXPRESSION_DEPTH = 1000
MAX_STATEMENT_DEPTH = 500
_FRAMES_PER_LEVEL = 10


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Also a decorator. Comparing, hashing and pickling a very deep tree need it too."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _FRAMES_PER_LEVEL * (MAX_EXPRESSION_DEPTH + MAX_STATEMENT_DEPTH)))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
