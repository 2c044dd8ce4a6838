"""The first page's words for the news, and the few changes before it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..benchmarks_history import Slowdown
from ..news import History, News, fixed_faults
from ..store import Entry
from ..store.records import FIXED, FOUND, REGRESSED
from .speed import Speed
from .wording import counted, listing

_STATES = {REGRESSED: "regressed", FOUND: "new", FIXED: "fixed"}
_MOST_EARLIER = 4


@dataclass(frozen=True, slots=True)
class Changes:
    """What one occasion or benchmark run changed. `findings` are by new state; `suffix` makes their filter unique."""

    findings: dict[str, list[Entry]] = field(default_factory=dict)
    fixed_faults: dict[str, str] = field(default_factory=dict)
    slowdowns: list[Slowdown] = field(default_factory=list)
    time: float = 0
    commit: str = ""
    suffix: str = ""

    def filters_for(self, entry: Entry) -> list[str]:
        return [state + self.suffix for state, own in self.findings.items() if any(each is entry for each in own)]


def latest_changes(news: News) -> Changes:
    return Changes(_by_state(news.findings), news.fixed_without_finding, news.slowdowns)


def earlier_changes(history: History, news: News, speed: Speed) -> list[Changes]:
    """Returns the last few occasions and benchmark runs before the news that changed something, newest first."""
    earlier: list[Changes] = []
    told: set[str] = set()
    for each in reversed(history.occasions[len(news.occasions) :]):
        # Every run finds a known fault fixed until it is taken off the list.
        told |= {entry.finding.id for entry in each.changes[FIXED]}
        faults = {name: reason for name, reason in fixed_faults(each.runs).items() if name not in told}
        told |= set(faults)
        if faults or any(each.changes.values()):
            earlier.append(Changes(_by_state(each.changes), faults, [], each.ended, each.commit, f"-{each.batch}"))
    in_news = {each.comparison.after for each in news.slowdowns}
    slower = (each for each in speed.runs if each.slowdowns and each.run.id not in in_news)
    earlier += [Changes(slowdowns=each.slowdowns, time=each.time, commit=each.run.commit) for each in slower]
    return sorted(earlier, key=lambda changes: -changes.time)[:_MOST_EARLIER]


def headline_of(history: History, news: News) -> str:
    if not news.sections:
        return "Nothing new" if history.occasions or history.benchmarks or history.conformance else "No runs yet"
    counts: list[str] = []
    for kind in (FOUND, REGRESSED, FIXED):
        if number := len(news.findings[kind]) + len(news.fixed_without_finding) * (kind == FIXED):
            counts.append(f"{number:,} {_STATES[kind]}" if counts else counted(number, f"{_STATES[kind]} finding"))
    worse = [each.target for each in news.conformance if each.failing]
    better = [each.target for each in news.conformance if not each.failing]
    clauses = [
        listing(counts),
        _clause([each.arm for each in news.slowdowns], "is slower", "are slower"),
        _clause([each.arm for each in news.wrong_benchmarks], "fails a benchmark", "fail a benchmark"),
        _clause(worse, "fails more conformance checks", "fail more conformance checks"),
        _clause(better, "fails fewer conformance checks", "fail fewer conformance checks"),
        f"{counted(news.untraced.total(), 'failure')} not traced" if news.untraced else "",
        f"{counted(len(news.problems), 'step')} not done" if news.problems else "",
    ]
    return "; ".join(filter(None, clauses))


def _by_state(findings: Mapping[str, list[Entry]]) -> dict[str, list[Entry]]:
    return {state: findings[kind] for kind, state in _STATES.items()}


def _clause(names: Sequence[str], singular: str, plural: str) -> str:
    names = list(dict.fromkeys(names))
    return f"{listing(names)} {singular if len(names) == 1 else plural}" if names else ""
