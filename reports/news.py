"""What has changed in a store. The night's summary, its JSON and the dashboard's first page all show this.

News is what has arrived since the night before the last, by whichever command, so it is the last night's summary plus
what has happened since. A later run adds to that night's news and takes none away. In a store without nights, news
is what has arrived since the occasion before the last.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from .benchmarks import Measurement
from .benchmarks_history import Slowdown, StoredRun, slowdowns_in, stored_runs, wrong_in
from .conformance import FailedCheck, Move, Result, failures_of, results_of
from .occasions import Occasion, occasions_of, problem_of
from .store import BENCH, CONFORMANCE, Entry, Run, Store
from .store.records import CHANGES, FIXED, FOUND, REGRESSED
from .store.runs import arrival_of, was_merged
from .times import moment

_CHECKS_NAMED = 3


@dataclass(frozen=True, slots=True)
class History:
    """All that a store holds, decoded. `warnings` name what could not be read."""

    runs: list[Run]
    entries: list[Entry]
    occasions: list[Occasion]
    benchmarks: list[StoredRun]
    conformance: list[Result]
    warnings: list[str]

    @property
    def nights(self) -> list[Run]:
        """The finished nightly runs, oldest first, less those merged in, which reported nothing to this folder."""
        own = (run for run in self.runs if run.command == "nightly" and run.finished and not was_merged(run))
        return sorted(own, key=arrival_of)


@dataclass(frozen=True, slots=True)
class ConformanceChange:
    """Conformance news of `subject`, a target with its options. `failing` are unlisted checks that began to fail."""

    target: str
    subject: str
    failing: list[FailedCheck]
    moves: dict[str, Move]

    @property
    def details(self) -> str:
        moves = ", ".join(f"{rule} {move.before} → {move.now}" for rule, move in self.moves.items())
        names = [each.check for each in self.failing if each.check]
        more = [f"and {len(names) - _CHECKS_NAMED:,} more"] * (len(names) > _CHECKS_NAMED)
        named = ", ".join(names[:_CHECKS_NAMED] + more)
        return "; ".join(filter(None, [named and f"now failing: {named}", moves and f"failed checks: {moves}"]))


@dataclass(frozen=True, slots=True)
class News:
    """What changed in `occasions`, which are latest first. `since` is when the one before them arrived.

    `findings` are by their latest change. `fixed_faults` has the reason of each known fault that no longer shows.
    `untraced` counts failures by target and kind. `problems` say what was asked for and not done.
    """

    since: float = 0
    occasions: list[Occasion] = field(default_factory=list)
    findings: dict[str, list[Entry]] = field(default_factory=lambda: {kind: [] for kind in CHANGES})
    fixed_faults: dict[str, str] = field(default_factory=dict)
    slowdowns: list[Slowdown] = field(default_factory=list)
    wrong_benchmarks: list[Measurement] = field(default_factory=list)
    conformance: list[ConformanceChange] = field(default_factory=list)
    untraced: Counter[str] = field(default_factory=Counter[str])
    problems: list[str] = field(default_factory=list)

    @property
    def fixed_without_finding(self) -> dict[str, str]:
        """The fixed known faults that are not among the fixed findings."""
        shown = {entry.finding.id for entry in self.findings[FIXED]}
        return {name: reason for name, reason in self.fixed_faults.items() if name not in shown}

    @property
    def slower_lines(self) -> list[str]:
        return [each.comparison.describe(change) for each in self.slowdowns for change in each.changes]

    @property
    def wrong_lines(self) -> list[str]:
        return [f"{each.arm} on {each.kernel}: {each.detail}" for each in self.wrong_benchmarks]

    @property
    def sections(self) -> dict[str, list[str]]:
        """The news as lines under their headings. Empty if, and only if, there is no news."""
        faults = [f"`{name}`, a known fault: {reason}" for name, reason in self.fixed_without_finding.items()]
        sections = {
            "New": list(map(finding_line, self.findings[FOUND])),
            "Regressed": list(map(finding_line, self.findings[REGRESSED])),
            "Fixed": [*map(finding_line, self.findings[FIXED]), *faults],
            "Slower": self.slower_lines,
            "Wrong in the benchmarks": self.wrong_lines,
            "Worse in conformance": [f"{each.subject}: {each.details}" for each in self.conformance if each.failing],
            "Better in conformance": [
                f"{each.subject}: {each.details}" for each in self.conformance if not each.failing
            ],
            "Not traced": [f"{sort}: {count:,}" for sort, count in self.untraced.items()],
            "Not done": self.problems,
        }
        return {heading: lines for heading, lines in sections.items() if lines}


def finding_line(entry: Entry) -> str:
    finding = entry.finding
    return f"`{finding.id}` {', '.join(finding.targets)}, {finding.kind}: {finding.cause}"


def read_history(store: Store) -> History:
    runs, entries, warnings = store.runs(), store.findings(), list(store.warnings)
    benchmarks = stored_runs(store.records(BENCH), warnings)
    conformance = results_of(store.records(CONFORMANCE), warnings)
    return History(runs, entries, occasions_of(runs, entries), benchmarks, conformance, warnings)


def news_of(history: History) -> News:
    if nights := history.nights:
        bounds = [0, *map(arrival_of, nights), math.inf][-3:]
    else:
        bounds = [0, *sorted({occasion.arrived for occasion in history.occasions})[:-1], math.inf][-2:]
    since = bounds[0]
    occasions = [each for each in history.occasions if each.arrived > since]
    batches = {each.batch for each in occasions}
    runs = [run for run in history.runs if arrival_of(run) > since or run.batch in batches]
    exact_arms = {run.batch: run.summary.get("exact_arms", ()) for run in runs if run.command == "nightly"}
    faults: dict[str, str] = {}
    slowdowns, wrong, conformance = [], [], []
    for start, end in pairwise(bounds):
        faults |= fixed_faults(run for run in runs if start < arrival_of(run) <= end or not nights)
        benchmarks = [each for each in history.benchmarks if start < each.arrived <= end]
        slowdowns += slowdowns_in(benchmarks)
        wrong += wrong_in(benchmarks, exact_arms)
        conformance += _conformance_changes([each for each in history.conformance if each.arrived <= end], start)
    return News(
        since,
        occasions,
        _changed_findings(history, nights, since, {run.id for run in runs}),
        faults,
        slowdowns,
        list({(each.arm, each.kernel): each for each in wrong}.values()),
        conformance,
        sum((each.untraced for each in occasions), Counter[str]()),
        _problems(occasions, runs),
    )


def fixed_faults(runs: Iterable[Run]) -> dict[str, str]:
    """Returns the reason of each known fault that these runs found fixed, unless a later one met it again."""
    fixed: dict[str, str] = {}
    for run in runs:
        for fault in run.summary.get("known", ()):
            if fault["state"] == "present":
                fixed.pop(fault["id"], None)
        fixed |= {fault["id"]: fault["reason"] for fault in run.summary.get("fixed", ())}
    return fixed


def _changed_findings(
    history: History, nights: Sequence[Run], since: float, recent: set[str]
) -> dict[str, list[Entry]]:
    """Returns the findings under their latest change, if it is news. `recent` are the ids of the runs that are."""
    kept = {run.id for run in history.runs}

    def has_reported(night: Run, entry: Entry) -> bool:
        return entry.finding.id in night.summary.get("changes", {}).get(entry.changed.kind, ())

    def is_news(entry: Entry) -> bool:
        change = entry.changed
        if nights and has_reported(nights[-1], entry):
            return True
        if entry.is_open and entry.listed is not None:
            return False
        if change.time > since:
            return True
        if not nights:
            return change.run in recent
        # It may have been merged in late. Where its run has been pruned, the night that reported it may be gone too.
        can_be_looked_up = change.run in kept or change.batch == "folders"
        later = (night for night in nights if arrival_of(night) >= change.time)
        return can_be_looked_up and not any(has_reported(night, entry) for night in later)

    changed = list(filter(is_news, history.entries))
    return {kind: [entry for entry in changed if entry.changed.kind == kind] for kind in CHANGES}


def _conformance_changes(results: Sequence[Result], since: float) -> list[ConformanceChange]:
    changes = []
    for failures in failures_of(results):
        failing = [each for each in failures.checks if each.since > since and not each.known]
        moves = {rule: move for rule, move in failures.moves.items() if move.arrived > since}
        if failing or any(move.now < move.before for move in moves.values()):
            changes.append(ConformanceChange(failures.target, failures.subject, failing, moves))
    return changes


def _problems(occasions: Sequence[Occasion], runs: Sequence[Run]) -> list[str]:
    """Returns what was not done. A line has its time, unless it is about the last occasion."""
    dated = [(each.ended, each is occasions[0], problem) for each in occasions for problem in each.problems]
    dated += [(run.started, False, problem_of(run)) for run in runs if run.command == "conform" and problem_of(run)]
    return [problem if is_last else f"{moment(time)}: {problem}" for time, is_last, problem in dated]
