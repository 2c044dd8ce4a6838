"""What a night has shown, and its short summary in Markdown."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from .escaping import table, text
from .store import Entry, Run
from .store.records import CHANGES, FIXED, FOUND, REGRESSED, Event

_MOST_LINES = 15
_LONGEST_LINE = 300


@dataclass(slots=True)
class Night:
    """`changes` are the findings that were found, fixed or regressed since the night before, by any command.

    `failing` are those that failed tonight and are not listed as known. `problems` are steps that could not be done.
    """

    run: str
    seed: int
    started: float
    commit: str = ""
    changes: dict[str, list[Entry]] = field(default_factory=lambda: {kind: [] for kind in CHANGES})
    failing: list[Entry] = field(default_factory=list)
    listed: int = 0
    fixed_faults: dict[str, str] = field(default_factory=dict)
    campaigns: list[dict[str, Any]] = field(default_factory=list)
    speeds: dict[str, float] = field(default_factory=dict)
    slower: list[str] = field(default_factory=list)
    wrong_benchmarks: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    @property
    def news(self) -> dict[str, list[str]]:
        """Lines under their headings. It is empty after a night that nobody need hear of."""
        fixed = {name: f"`{name}`, a known fault: {reason}" for name, reason in self.fixed_faults.items()}
        fixed |= {entry.finding.id: _line(entry) for entry in self.changes[FIXED]}
        sections = {
            "New": list(map(_line, self.changes[FOUND])),
            "Regressed": list(map(_line, self.changes[REGRESSED])),
            "Fixed": list(fixed.values()),
            "Slower": self.slower,
            "Wrong in the benchmarks": self.wrong_benchmarks,
            "Not done": self.problems,
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    @property
    def headline(self) -> str:
        counts = ", ".join(f"{len(lines)} {heading.lower()}" for heading, lines in self.news.items())
        return counts or "nothing is new, fixed or slower"


def end_of_last_night(runs: Iterable[Run]) -> float:
    return max((run.finished or 0 for run in runs if run.command == "nightly"), default=0)


def untold_changes(entries: Iterable[Entry], earlier: Sequence[Run]) -> dict[str, list[Entry]]:
    """Each under its latest change, unless a night among `earlier` has told of it. That a listed fault is there is no
    news. A change may be older than the last night and yet untold, if it was merged in afterwards."""
    since, kept = end_of_last_night(earlier), {run.id for run in earlier}
    nights = [run for run in earlier if run.command == "nightly" and run.finished]

    def is_untold(name: str, change: Event) -> bool:
        if change.time > since:
            return True
        later = (night for night in nights if (night.finished or 0) >= change.time)
        # Where its run has been pruned, the night that told of it may be gone too.
        return change.run in kept and not any(name in _told(night, change.kind) for night in later)

    unlisted = (entry for entry in entries if not (entry.is_open and entry.listed))
    changed = [entry for entry in unlisted if is_untold(entry.finding.id, entry.changed)]
    return {kind: [entry for entry in changed if entry.changed.kind == kind] for kind in CHANGES}


def _told(night: Run, kind: str) -> list[str]:
    return night.summary.get("changes", {}).get(kind, [])


def summary_of(night: Night) -> str:
    day = time.strftime("%Y-%m-%d", time.gmtime(night.started))
    older = [entry for entry in night.failing if entry not in night.changes[FOUND] + night.changes[REGRESSED]]
    sections = night.news | {"Still failing": list(map(_line, older)), "Notes": night.notes}
    speeds = ", ".join(f"{name} {speed:.3g}×" for name, speed in night.speeds.items())
    facts = [
        f"Seed {night.seed}" + (f", commit {night.commit[:12]}." if night.commit else "."),
        f"Open findings that are listed as known: {night.listed}." if night.listed else "",
        f"Speed against plain C, as a geomean: {speeds}." if speeds else "",
    ]
    parts = [
        f"# Night of {day}: {night.headline}",
        *(f"## {heading}\n\n{_bullets(lines)}" for heading, lines in sections.items() if lines),
        "## What ran",
        table(list(map(_campaign_row, night.campaigns))),
        text(" ".join(facts)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _line(entry: Entry) -> str:
    finding = entry.finding
    return f"`{finding.id}` {', '.join(finding.targets)}, {finding.kind}: {finding.cause}"


def _bullets(lines: Sequence[str]) -> str:
    shown = [line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + "…" for line in lines[:_MOST_LINES]]
    rest = [f"and {len(lines) - _MOST_LINES} more"] * (len(lines) > _MOST_LINES)
    return "\n".join(f"- {text(line)}" for line in shown + rest)


def _campaign_row(campaign: dict[str, Any]) -> dict[str, str]:
    counts = campaign["targets"].values()
    return {
        "Targets": ", ".join(campaign["targets"]),
        "Engine": campaign["engine"],
        "Seconds": f"{campaign['seconds']:,.0f}",
        "Kernels": f"{campaign['kernels']:,}",
        "Failures": f"{sum(each['failed'] for each in counts):,}",
        "Not traced": f"{sum(campaign['unexamined'].values()):,}",
        "Not judged": f"{sum(each['unsupported'] + each['unjudged'] for each in counts):,}",
    }
