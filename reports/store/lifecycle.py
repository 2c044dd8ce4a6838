"""From what runs have seen of a finding to its state."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from .records import AGREED, CHANGES, FIXED, FOUND, REGRESSED, SEEN, Event, State

# A flaky failure did not come again even when it was new, so one quiet replay says little.
_AGREEMENTS_IF_FLAKY = 3


class Observation(NamedTuple):
    """What one run saw of a finding. Not `failed` means that its own target ran its reproducer, and agreed."""

    time: float
    run: str
    batch: str
    failed: bool
    hits: int


def history_of(observations: Iterable[Observation], flaky: bool) -> tuple[Event, ...]:
    events: list[Event] = []
    fix: int | None = None
    agreements = 0
    for seen in sorted(observations):
        agreements = 0 if seen.failed else agreements + 1
        kind = SEEN if seen.failed else AGREED
        if not events:
            kind = FOUND
        elif seen.failed and fix is not None:
            # If the occasion that closed it meets it again by another kernel, it was never fixed.
            if events[fix].batch == seen.batch:
                events[fix] = replace(events[fix], kind=AGREED)
            else:
                kind = REGRESSED
            fix = None
        elif fix is None and agreements >= (_AGREEMENTS_IF_FLAKY if flaky else 1):
            kind, fix = FIXED, len(events)
        events.append(Event(seen.time, seen.run, seen.batch, kind, seen.hits))
    return tuple(events)


def state_of(history: Sequence[Event], is_listed: bool) -> State:
    change = next(event.kind for event in reversed(history) if event.kind in CHANGES)
    if change == FIXED:
        return State.FIXED
    if is_listed:
        return State.KNOWN
    if change == REGRESSED:
        return State.REGRESSED
    return State.NEW if len({event.batch for event in history if event.kind != AGREED}) == 1 else State.KNOWN
