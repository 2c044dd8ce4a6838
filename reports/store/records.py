"""What the store holds, as plain data. Times are seconds since the epoch."""

from __future__ import annotations

import time
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from ..findings import Finding

BENCH, CONFORMANCE = "bench", "conformance"
CHANGES = FOUND, FIXED, REGRESSED = "found", "fixed", "regressed"
SEEN, AGREED = "seen", "agreed"


class State(StrEnum):
    NEW = "new"
    KNOWN = "known"
    FIXED = "fixed"
    REGRESSED = "regressed"


@dataclass(frozen=True, slots=True)
class Run:
    """One command. The runs of one occasion, such as a night's steps or a campaign's shards, share a `batch`.

    `finished` is None while it runs, and after it was killed. `summary` is its JSON, without the findings.
    """

    id: str
    command: str
    batch: str
    started: float
    finished: float | None = None
    options: dict[str, Any] = field(default_factory=dict)
    machine: dict[str, Any] = field(default_factory=dict)
    summary: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Event:
    """What one run saw of one finding. `kind` is one of CHANGES, or else SEEN or AGREED, which change nothing."""

    time: float
    run: str
    batch: str
    kind: str
    hits: int = 0

    @property
    def failed(self) -> bool:
        return self.kind not in (FIXED, AGREED)


@dataclass(frozen=True, slots=True)
class Entry:
    """A finding with its life so far. `listed` is the reason that the known-faults file gives, if it is there."""

    finding: Finding
    state: State
    listed: str | None
    history: tuple[Event, ...]

    @property
    def is_open(self) -> bool:
        return self.state is not State.FIXED

    @property
    def first_seen(self) -> float:
        return self.history[0].time

    @property
    def last_seen(self) -> float:
        return max(event.time for event in self.history if event.failed)

    @property
    def changed(self) -> Event:
        return next(event for event in reversed(self.history) if event.kind in CHANGES)


@dataclass(frozen=True, slots=True)
class Record:
    """A run of the benchmarks or of the conformance suite. Its writer defines `body`, and versions it."""

    id: str
    kind: str
    time: float
    batch: str
    body: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Issue:
    """Where a finding was filed, and the state that the issue was last given."""

    repo: str
    finding: str
    number: int
    url: str
    state: str
    updated: float = field(default_factory=time.time)
    details: dict[str, Any] = field(default_factory=dict)
