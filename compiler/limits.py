"""The limits of size and nesting, which docs/language.md states."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

SOURCE_BYTES = 16 << 20
EXPRESSION_DEPTH = 1000
STATEMENT_DEPTH = 500
IMPORT_DEPTH = 100
RANK = 32
UFUNC_OPERANDS = 64
LOCAL_ARRAY_BYTES = 1 << 20

_FRAMES_A_LEVEL = 10


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Give the recursive traversals room for the deepest input that the limits allow."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _FRAMES_A_LEVEL * (EXPRESSION_DEPTH + STATEMENT_DEPTH + IMPORT_DEPTH)))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)


@contextmanager
def paused_collection() -> Iterator[None]:
    """The cycle collector would go over a large program's nodes again and again, and find nothing."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
