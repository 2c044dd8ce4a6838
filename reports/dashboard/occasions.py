"""Campaigns as a reader counts them: a night's steps, or a campaign's shards, are one occasion."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..store import Entry, Run
from ..store.records import CHANGES, FIXED

_CAMPAIGNS = ("nightly", "fuzz", "check", "replay")


@dataclass(slots=True)
class Occasion:
    """`changes` holds the findings that it found, fixed, and saw come back. Findings from folders have no `runs`."""

    started: float
    ended: float
    runs: list[Run] = field(default_factory=list)
    changes: dict[str, list[Entry]] = field(default_factory=lambda: {kind: [] for kind in CHANGES})

    @property
    def command(self) -> str:
        return next((name for name in _CAMPAIGNS if any(run.command == name for run in self.runs)), "")

    @property
    def commit(self) -> str:
        return next((str(run.machine["commit"]) for run in self.runs if run.machine.get("commit")), "")

    def total(self, key: str) -> int:
        return sum(run.summary.get(key, 0) for run in self._steps)

    @property
    def targets(self) -> dict[str, Counter[str]]:
        """Kernels by outcome."""
        sums: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for run in self._steps:
            for name, outcomes in run.summary.get("targets", {}).items():
                sums[name].update(outcomes)
        return dict(sums)

    @property
    def problems(self) -> list[str]:
        """All that keeps "nothing new" from meaning that all is well."""
        problems = []
        # A night that came to its end has weighed the errors of its steps.
        nights = [run for run in self.runs if run.command == "nightly" and run.finished]
        for run in self.runs:
            if run.finished is None:
                problems.append(f"`{run.command}` did not finish: it was killed, or is still running.")
            if run.summary.get("error") and (run in nights or not nights):
                problems.append(f"`{run.command}` failed: {run.summary['error']}")
            elif run.summary.get("ending") == "interrupted":
                problems.append(f"`{run.command}` was interrupted.")
        if untraced := sum(sum(run.summary.get("unexamined", {}).values()) for run in self._steps):
            problems.append(f"Failures that were not traced to a finding: {untraced:,}.")
        return list(dict.fromkeys(problems))

    @property
    def notes(self) -> list[str]:
        """A night's remarks, such as that a finding could not be replayed."""
        return [note for run in self.runs if run.command == "nightly" for note in run.summary.get("notes", [])]

    @property
    def _steps(self) -> list[Run]:
        """A night's own summary repeats those of its steps."""
        return [run for run in self.runs if run.command != "nightly"]


def occasions_of(runs: Sequence[Run], entries: Sequence[Entry]) -> list[Occasion]:
    """Newest first."""
    occasions: dict[str, Occasion] = {}

    def covering(batch: str, started: float, ended: float) -> Occasion:
        occasion = occasions.setdefault(batch, Occasion(started, ended))
        occasion.started, occasion.ended = min(occasion.started, started), max(occasion.ended, ended)
        return occasion

    for run in runs:
        if run.command in _CAMPAIGNS:
            covering(run.batch, run.started, run.finished or run.started).runs.append(run)
    for entry in entries:
        for event in entry.history:
            # That a listed fault fails is no news.
            if event.kind in (CHANGES if entry.listed is None else (FIXED,)):
                covering(event.batch, event.time, event.time).changes[event.kind].append(entry)
    return sorted(occasions.values(), key=lambda occasion: -occasion.ended)
