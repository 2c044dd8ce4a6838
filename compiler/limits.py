"""The limits of size and nesting, which docs/reference/language.md states."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SOURCE_BYTES = 16 << 20
EXPRESSION_DEPTH = 1000
STATEMENT_DEPTH = 500
IMPORT_DEPTH = 100
RANK = 32
UFUNC_OPERANDS = 64
LOCAL_ARRAY_BYTES = 1 << 20
SHARED_BYTES = 1 << 24  # past any machine's own limit, which a launch checks
GROUPS = 2**31 - 1  # along one axis
INVOCATIONS = 65_535  # in one group, whatever a device allows
CPU_INVOCATIONS = 1024
CPU_SHARED_BYTES = 64 << 10
SUBGROUP_SIZE = 64
INLINED_OPERATIONS = 200_000
PRINTED_LINES = 1 << 16  # the calls of `print` in one launch

_FRAMES_A_LEVEL = 10

# Compilations in several threads end in any order. They share this stack, so the limit falls only after the last.
_earlier_limits: list[int] = []
_changing_limit = threading.RLock()


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Give the recursive traversals room for the deepest input that the limits allow."""
    needed = _FRAMES_A_LEVEL * (EXPRESSION_DEPTH + STATEMENT_DEPTH + IMPORT_DEPTH)
    with _changing_limit:
        _earlier_limits.append(sys.getrecursionlimit())
        sys.setrecursionlimit(max(_earlier_limits[-1], needed))
    try:
        yield
    finally:
        with _changing_limit:
            sys.setrecursionlimit(_earlier_limits.pop())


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
