"""The clocks, and how often a kernel is called for one sample."""

from __future__ import annotations

import contextlib
import resource
import time
from collections.abc import Callable, Mapping, Sequence
from statistics import geometric_mean
from typing import TypeVar

import psutil

from ...compiler.limits import paused_collection

T = TypeVar("T")
Clock = Callable[[], float]

# Reading a CPU clock is a system call, of about 1 µs.
_SHORTEST_BATCH = 150e-6
# A call that takes longer than this warms its own caches.
LONG_CALL = 2e-3
_SETTLING = 200e-6
# In choosing among builds, each gets this many turns, or about this many seconds.
_MOST_TURNS, _TRIAL = 15, 0.02


def clock_for(device_kind: str | None) -> Clock:
    """Returns a CPU clock, which load disturbs least; or for a GPU the wall clock, which alone sees its work."""
    if device_kind is None:
        return time.thread_time
    return _settled_process_time if device_kind == "CPU" else time.perf_counter


def _settled_process_time() -> float:
    # A thread of the driver that is still on a core has not yet been charged for its last stretch.
    time.sleep(_SETTLING)
    return time.process_time()


def time_calls(run: Callable[[], object], clock: Clock, count: int = 1) -> float:
    """The mean seconds of a call."""
    calls, started = range(count), clock()
    for _ in calls:
        run()
    return max(clock() - started, 1e-9) / count


def sample(run: Callable[[], object], clock: Clock, usual: float) -> float:
    """One timing of a call that takes about `usual` seconds."""
    if usual < LONG_CALL:
        run()  # the arm before has had the caches and the branch predictor
    shortest = LONG_CALL if clock is _settled_process_time else _SHORTEST_BATCH
    return time_calls(run, clock, int(shortest / usual) + 1)


def fastest(runs: Sequence[Callable[[], object]]) -> int:
    """Returns the index of the fastest callable. They take turns, and each sample is relative to its turn's others."""
    usual = time_calls(runs[0], time.thread_time)
    count = max(1, min(_MOST_TURNS, int(_TRIAL / usual)))
    with paused_collection():
        turns = [[sample(run, time.thread_time, usual) for run in runs] for _ in range(count)]
    return min(range(len(runs)), key=lambda place: _middle([turn[place] / geometric_mean(turn) for turn in turns]))


def round_time(visits: Sequence[Mapping[str, Sequence[float]]], arm: str, anchor: str) -> float:
    """One figure from a round's samples, which each visit gives by arm in the order of its turns.

    A core that shares its units flips between two speeds within milliseconds. A minimum would favour whichever arm has
    the shortest calls, so this is a trimmed mean: where it can be, of ratios to the anchor's sample of the same turn.
    """
    pairs = [pair for visit in visits for pair in zip(visit.get(arm, ()), visit.get(anchor, ()), strict=False)]
    if arm == anchor or not pairs:
        return _middle([seconds for visit in visits for seconds in visit.get(arm, ())])
    return _middle([its / anchors for its, anchors in pairs]) * round_time(visits, anchor, anchor)


def _middle(samples: Sequence[float]) -> float:
    """The geometric mean of those between the quartiles."""
    cut = (len(samples) + 1) // 4
    return geometric_mean(sorted(samples)[cut : len(samples) - cut])


def cost_of(work: Callable[[], T]) -> tuple[T, float]:
    """Returns `work()` and its CPU time, counting this process and its children, ended or still running."""
    others, own = _children_time(), time.process_time()
    result = work()
    own = time.process_time() - own
    return result, own + _children_time() - others


def _children_time() -> float:
    ended = resource.getrusage(resource.RUSAGE_CHILDREN)
    total = ended.ru_utime + ended.ru_stime
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            total += sum(child.cpu_times()[:4])
    return total
