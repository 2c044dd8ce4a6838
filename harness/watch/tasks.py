"""From a recording to the tasks that check it, and to what must be said of it."""

from __future__ import annotations

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from ...oracles.ordinary.calls import Call
from ...oracles.ordinary.standalone import KERNEL
from ...oracles.ordinary.subjects import Source, Subject
from ..judge.ordinary.verdicts import FunctionTask
from .recording import Origin, Recording

# Fewer than `check` tries, since a suite has many functions and each has given several calls already.
DEFAULT_VARIATIONS = 16


def path_of(origin: Origin) -> Path:
    """Returns a function's file, relative to the current folder if it is inside it."""
    path = Path(origin.place.path)
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def tasks_of(recording: Recording) -> dict[tuple[Path, str], FunctionTask]:
    """Returns a task for each function that was called, by file and name. One with no recorded call says why.

    Functions of one name, such as closures, get "#2" and so on after it.
    """
    tasks, counts = {}, Counter[tuple[Path, str]]()

    def add(origin: Origin, source: Source, calls: tuple[Call, ...], problem: str = "") -> None:
        path, name = path_of(origin), origin.name
        counts[path, name] += 1
        name += f"#{counts[path, name]}" if counts[path, name] > 1 else ""
        subject = Subject(source, KERNEL, f"{path}::{name}")
        tasks[path, name] = FunctionTask(subject, calls, len(calls), problem, sample=True)

    functions = recording.functions()
    # All that need any get the same roots, since workers are restarted when those change.
    wanted = (root for each in functions for sampled in each.calls for root in sampled.roots)
    roots = tuple(dict.fromkeys(root for root in wanted if root not in sys.path))
    for each in functions:
        places = tuple((line, place.path, place.line) for line, place in each.module.places.items())
        source = Source.of_text(each.module.text, roots if any(sampled.roots for sampled in each.calls) else ())
        add(each.origin, replace(source, places=places), tuple(sampled.call for sampled in each.calls))
    for origin, reason in recording.missed():
        if not counts[path_of(origin), origin.name]:
            add(origin, Source.of_text(""), (), f"no call could be recorded: {reason}")
    return tasks


def unwatched(recording: Recording) -> list[str]:
    """Returns a line for each Python that used Numba and could not be watched."""
    return [
        f"cannot watch {python}: it does not have the samebits, NumPy and Numba of {sys.executable}, which does the "
        "checking. Install samebits in the command's environment, and run it from there"
        for python in recording.foreign()
    ]


def why_empty(recording: Recording) -> str:
    """Says why a recording has no function."""
    if recording.has_started:
        return (
            "nothing was checked, since no function of Numba's was called. With NUMBA_DISABLE_JIT set, there are none"
        )
    return (
        "nothing was checked, since no Python could be watched. "
        "One is not if it is started with -I, -E or -S, or with PYTHONPATH replaced and not added to"
    )
