"""Measures CPU time by phase."""

from __future__ import annotations

import resource
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

PHASES = GENERATE, ORACLE, COMPILER, TOOLS, RUN, COMPARE, EXPLAIN = (
    "generate",
    "oracle",
    "our compiler",
    "outside tools",
    "run",
    "compare",
    "reduce and explain",
)


class Clock:
    """CPU seconds by phase."""

    def __init__(self) -> None:
        self._seconds: defaultdict[str, float] = defaultdict(float)
        self._charged = self._charged_for_children = 0.0

    @contextmanager
    def timing(self, phase: str, children: str | None = None) -> Iterator[None]:
        """Charges the block's CPU time to `phase`, and that of children that end in it to `children`, if given."""
        own, others, charged = time.process_time(), _children_seconds(), self._charged
        for_children = self._charged_for_children
        try:
            yield
        finally:
            # What an inner block has charged is not charged again.
            self._seconds[phase] += time.process_time() - own - (self._charged - charged)
            self._charged = charged + time.process_time() - own
            if children is not None:
                used = _children_seconds() - others
                self._seconds[children] += used - (self._charged_for_children - for_children)
                self._charged_for_children = for_children + used

    def add(self, seconds: Mapping[str, float]) -> None:
        for phase, amount in seconds.items():
            self._seconds[phase] += amount

    def take(self) -> dict[str, float]:
        """Returns the seconds by phase, and resets them."""
        taken = dict(self._seconds)
        self._seconds.clear()
        return taken


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
