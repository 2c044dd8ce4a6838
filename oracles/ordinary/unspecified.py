"""Notices when a call depends on something that NumPy leaves open, where a compiler may differ and be right."""

from __future__ import annotations

import contextlib
import linecache
import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

_STABLE = ("stable", "mergesort")


@contextlib.contextmanager
def noticing() -> Iterator[list[str]]:
    """Gives a list, which gets a line for each such thing that the block does."""
    noticed: list[str] = []

    def profile(frame: FrameType, event: str, function: Any) -> None:
        # NumPy's functions go through the array's methods, so these are seen however they are spelt.
        if event == "c_call" and function.__name__ in _WATCHED and (line := _left_open(frame, function)):
            noticed.append(line)

    previous = sys.getprofile()
    sys.setprofile(profile)
    try:
        yield noticed
    finally:
        sys.setprofile(previous)


_WATCHED = frozenset({"argsort", "partition", "argpartition", "searchsorted", "interp", "interp_complex"})


def _left_open(frame: FrameType, function: Any) -> str:
    name, array = function.__name__, function.__self__
    if name.startswith("interp"):
        points = np.asarray(frame.f_locals.get("xp", ()))
        return "" if np.all(points[1:] > points[:-1]) else "`interp` on points that do not increase"
    if not isinstance(array, np.ndarray) or array.size < 2:
        return ""
    if name == "searchsorted":
        is_sorted = np.array_equal(np.sort(array), array, equal_nan=array.dtype.kind in "fc")
        return (
            ""
            if is_sorted or _keywords(frame).get("sorter") is not None
            else "`searchsorted` on an array that is not sorted"
        )
    if name == "argsort":
        return "the order of ties in `argsort`" if _has_ties(array) and not _asks_for_stable(frame) else ""
    return "" if _serves_another_function(frame) else f"the order within the parts of `{name}`"


def _serves_another_function(frame: FrameType | None) -> bool:
    """Whether NumPy partitions for a function of its own, such as `median`, whose result does not show the order."""
    while frame and frame.f_globals.get("__name__", "").startswith("numpy."):
        if frame.f_code.co_name not in ("partition", "argpartition", "_wrapfunc", "_wrapit"):
            return True
        frame = frame.f_back
    return False


def _keywords(frame: FrameType) -> dict[str, Any]:
    """Returns the keywords of a method that one of NumPy's functions is calling."""
    return frame.f_locals.get("kwds", {}) if frame.f_code.co_name == "_wrapfunc" else {}


def _has_ties(array: np.ndarray) -> bool:
    ordered = np.sort(array, axis=None)
    return bool(np.any((ordered[1:] == ordered[:-1]) | (ordered[:-1] != ordered[:-1])))


def _asks_for_stable(frame: FrameType) -> bool:
    if keywords := _keywords(frame):
        return keywords.get("kind") in _STABLE or bool(keywords.get("stable"))
    # A profiler is not shown a method's arguments. NumPy's own code takes care where the order counts.
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return frame.f_globals.get("__name__", "").startswith("numpy.") or any(word in line for word in _STABLE)
