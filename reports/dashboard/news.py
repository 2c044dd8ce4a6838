"""What the first page says: the changes since the run before the last, and the few before those."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ..benchmarks_compare import slowdown_since
from ..store import Entry
from ..store.records import FIXED, FOUND, REGRESSED
from .conformance import Conformance, Standing
from .occasions import Occasion
from .speed import Speed, Timed
from .wording import counted, listing

_STATES = {REGRESSED: "regressed", FOUND: "new", FIXED: "fixed"}
_MOST_EARLIER = 4


@dataclass(frozen=True, slots=True)
class Changes:
    """`findings` are by the state that they came to."""

    time: float
    commit: str
    findings: dict[str, list[Entry]]
    bench: Timed | None = None

    def states_of(self, entry: Entry) -> list[str]:
        return [state for state, entries in self.findings.items() if any(each is entry for each in entries)]


@dataclass(frozen=True, slots=True)
class News:
    headline: str
    now: Changes
    conformance: dict[str, Standing]
    earlier: list[Changes]


def news_of(occasions: Sequence[Occasion], speed: Speed, conformance: Conformance) -> News:
    """A slowdown is news once, and not each morning until the benchmarks are next run."""
    last = occasions[0] if occasions else Occasion(0, 0)
    since = occasions[1].ended if len(occasions) > 1 else 0
    bench = _latest_since(since, speed.runs)
    now = _changes(last, bench)
    moved = {name: each for name, each in conformance.targets.items() if each.moved and each.latest.time >= since}
    earlier = [_changes(occasion) for occasion in occasions[1:] if any(occasion.changes.values())]
    earlier += [Changes(t.time, t.run.commit, {}, t) for t in speed.runs if t.regressions and t is not bench]
    if not (occasions or speed.runs or conformance.targets):
        quiet = "No runs yet"
    else:
        quiet = "Nothing new, but the last run had problems" if last.problems else "Nothing new"
    earlier.sort(key=lambda changes: -changes.time)
    return News(_headline(now, moved) or quiet, now, moved, earlier[:_MOST_EARLIER])


def _latest_since(since: float, runs: Sequence[Timed]) -> Timed | None:
    if not runs or (latest := runs[0]).time < since:
        return None
    slowdown = None if latest.regressions else slowdown_since(since, latest.run, (timed.run for timed in runs))
    return replace(latest, comparison=slowdown) if slowdown else latest


def _changes(occasion: Occasion, bench: Timed | None = None) -> Changes:
    findings = {state: occasion.changes[kind] for kind, state in _STATES.items()}
    return Changes(occasion.ended, occasion.commit, findings, bench)


def _headline(now: Changes, moved: dict[str, Standing]) -> str:
    counts: list[str] = []
    for state in ("new", "regressed", "fixed"):
        if number := len(now.findings[state]):
            counts.append(f"{number:,} {state}" if counts else counted(number, f"{state} finding"))
    slower = list(now.bench.slower_arms) if now.bench else []
    wrong = list(dict.fromkeys(each.arm for each in now.bench.run.our_findings())) if now.bench else []
    worse = [name for name, standing in moved.items() if standing.is_worse]
    clauses = [
        listing(counts),
        _said_of(slower, "is slower", "are slower"),
        _said_of(wrong, "fails a benchmark", "fail a benchmark"),
        _said_of(worse, "fails more conformance checks", "fail more conformance checks"),
    ]
    return "; ".join(filter(None, clauses))


def _said_of(names: Sequence[str], of_one: str, of_many: str) -> str:
    return f"{listing(names)} {of_one if len(names) == 1 else of_many}" if names else ""
