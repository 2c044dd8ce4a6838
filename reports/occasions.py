"""Runs as a reader counts them: a night's steps, or a campaign's shards, are one occasion."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from .store import Entry, Run
from .store.records import CHANGES, FIXED
from .store.runs import arrival_of

_CAMPAIGNS = ("nightly", "fuzz", "check", "watch", "replay")


@dataclass(slots=True)
class Occasion:
    """The runs of one batch, such as a night's steps. Findings that came from folders have no `runs`.

    `changes` holds the findings that it found, fixed, and saw come back. `arrived` is when it ended or, if it ran
    elsewhere, when it was merged in.
    """

    batch: str
    started: float
    ended: float
    arrived: float
    runs: list[Run] = field(default_factory=list)
    changes: dict[str, list[Entry]] = field(default_factory=lambda: {kind: [] for kind in CHANGES})

    @property
    def command(self) -> str:
        return next((name for name in _CAMPAIGNS if any(run.command == name for run in self.runs)), "")

    @property
    def commit(self) -> str:
        return next((str(run.machine["commit"]) for run in self.runs if run.machine.get("commit")), "")

    @property
    def steps(self) -> list[Run]:
        """Its runs but the night's own, whose summary repeats those of the others."""
        return [run for run in self.runs if run.command != "nightly"]

    def total(self, key: str) -> int:
        return sum(run.summary.get(key, 0) for run in self.steps)

    @property
    def untraced(self) -> Counter[str]:
        """The failures that were not traced to a finding, by target and kind."""
        counts = sum((Counter(run.summary.get("unexamined", {})) for run in self.steps), Counter[str]())
        # A night's own counts add those of its replays.
        return counts | Counter(self._night.summary.get("unexamined", {})) if self._night else counts

    @property
    def problems(self) -> list[str]:
        """A line for each thing that was asked for and not done."""
        if self._night:  # It has weighed the errors of its steps.
            summary = self._night.summary
            errors = summary.get("problems", [summary["error"]] if "error" in summary else [])
            is_interrupted = any(run.summary.get("ending") == "interrupted" for run in self.steps)
            return errors + ["`nightly` was interrupted."] * is_interrupted
        # A shard that was killed and then run again has been done.
        attempts = {(run.command, json.dumps(run.options, sort_keys=True)): run for run in self.runs}
        return list(dict.fromkeys(filter(None, map(problem_of, attempts.values()))))

    @property
    def notes(self) -> list[str]:
        """A night's remarks, such as that the benchmarks had nothing to be compared with."""
        return self._night.summary.get("notes", []) if self._night else []

    @property
    def _night(self) -> Run | None:
        return next((run for run in self.runs if run.command == "nightly" and run.finished), None)


def problem_of(run: Run) -> str:
    """Why the run did not do all that it was asked to. Empty if it did."""
    shard, shards = run.options.get("shard", (0, 1))
    name = f"`{run.command}`" + (f" (shard {shard + 1}/{shards})" if shards > 1 else "")
    if run.summary.get("error"):
        return f"{name} failed: {run.summary['error']}"
    if run.summary.get("ending") == "interrupted":
        return f"{name} was interrupted."
    return f"{name} did not finish: it was killed, or is still running." if run.finished is None else ""


def occasions_of(runs: Sequence[Run], entries: Sequence[Entry]) -> list[Occasion]:
    """Returns the occasions, with the last to arrive first."""
    occasions: dict[str, Occasion] = {}

    def covering(batch: str, started: float, ended: float, arrived: float) -> Occasion:
        own = occasions.setdefault(batch, Occasion(batch, started, ended, arrived))
        own.started, own.ended = min(own.started, started), max(own.ended, ended)
        own.arrived = max(own.arrived, arrived)
        return own

    for run in runs:
        if run.command in _CAMPAIGNS:
            covering(run.batch, run.started, run.finished or run.started, arrival_of(run)).runs.append(run)
    for entry in entries:
        for event in entry.history:
            # That a listed fault fails is no news.
            if event.kind in (CHANGES if entry.listed is None else (FIXED,)):
                covering(event.batch, event.time, event.time, event.time).changes[event.kind].append(entry)
    return sorted(occasions.values(), key=lambda occasion: (-occasion.arrived, -occasion.ended))
