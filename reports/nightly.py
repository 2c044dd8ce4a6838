"""What a night has done, and its short summary in Markdown."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from .escaping import table, text
from .news import News, finding_line
from .store import Entry
from .store.records import FOUND, REGRESSED

_MOST_LINES = 15
_LONGEST_LINE = 300


@dataclass(slots=True)
class Night:
    """What a nightly run did.

    `failing` are the findings that failed tonight and are not known faults. `listed` counts open ones that are.
    `untraced` counts the failures that were not traced to a finding, by target and kind. `exact_arms` are the targets
    whose benchmarks must give our bits. `problems` are steps that could not be done.
    """

    run: str
    seed: int
    started: float
    commit: str = ""
    failing: list[Entry] = field(default_factory=list)
    listed: int = 0
    untraced: Counter[str] = field(default_factory=Counter[str])
    campaigns: list[dict[str, Any]] = field(default_factory=list)
    speeds: dict[str, float] = field(default_factory=dict)
    exact_arms: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


def headline_of(news: News) -> str:
    counts = {heading: len(lines) for heading, lines in news.sections.items()}
    if news.untraced:
        counts["Not traced"] = news.untraced.total()
    words = [f"{count:,} {heading.lower()}" for heading, count in counts.items()]
    return ", ".join(words) or "nothing is new, fixed or slower"


def summary_of(night: Night, news: News) -> str:
    day = time.strftime("%Y-%m-%d", time.gmtime(night.started))
    told = {entry.finding.id for entry in news.findings[FOUND] + news.findings[REGRESSED]}
    older = [finding_line(entry) for entry in night.failing if entry.finding.id not in told]
    sections = news.sections | {"Still failing": older, "Notes": night.notes}
    speeds = ", ".join(f"{name} {speed:.3g}×" for name, speed in night.speeds.items())
    facts = [
        f"Seed {night.seed}" + (f", commit {night.commit[:12]}." if night.commit else "."),
        f"Open findings that are listed as known: {night.listed}." if night.listed else "",
        f"Speed against plain C, as a geomean: {speeds}." if speeds else "",
    ]
    parts = [
        f"# Night of {day}: {headline_of(news)}" + (f"; {len(older):,} still failing" if older else ""),
        *(f"## {heading}\n\n{_bullets(lines)}" for heading, lines in sections.items() if lines),
        "## What ran",
        table(list(map(_campaign_row, night.campaigns))),
        text(" ".join(facts)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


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
