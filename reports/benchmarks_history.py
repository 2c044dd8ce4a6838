"""The stored benchmark runs, and the slowdowns and wrong outputs that a series of them leaves standing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from .benchmarks import DIFFERS, FAILED, TIMED, BenchRun, Measurement
from .benchmarks_compare import Change, Comparison, compare, reference_for
from .store import Record
from .store.runs import arrival_of
from .times import moment


@dataclass(frozen=True, eq=False)
class StoredRun:
    """A benchmark run in the store. `earlier` are the runs before it on a like machine, newest first."""

    run: BenchRun
    batch: str
    arrived: float
    earlier: Sequence[StoredRun] = ()

    @cached_property
    def reference(self) -> BenchRun | None:
        """The latest earlier run that is most like it."""
        return reference_for(self.run, (each.run for each in self.earlier))

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare(self.reference, self.run) if self.reference else None


@dataclass(frozen=True, slots=True)
class Slowdown:
    """The regressions of one arm in one comparison. Its geomean comes before its kernels."""

    arm: str
    changes: list[Change]
    comparison: Comparison
    time: float


def stored_runs(records: Iterable[Record], warnings: list[str]) -> list[StoredRun]:
    """Returns the runs, newest first. A record that cannot be read is named in `warnings`."""
    runs = []
    for record in records:
        try:
            run = BenchRun.from_json(record.body, f"The benchmark run of {moment(record.time)}")
            runs.append(StoredRun(run, record.batch, arrival_of(record)))
        except ValueError as error:
            warnings.append(f"{error}. It is left out.")
    linked: list[StoredRun] = []
    for each in sorted(runs, key=lambda each: each.run.time):
        linked.insert(0, replace(each, earlier=[other for other in linked if other.run.machine == each.run.machine]))
    return linked


def by_arm(changes: Iterable[Change], comparison: Comparison, time: float) -> list[Slowdown]:
    arms: defaultdict[str, list[Change]] = defaultdict(list)
    for change in sorted(changes, key=lambda change: (change.kernel is not None, -change.slowdown)):
        arms[change.arm].append(change)
    return [Slowdown(arm, own, comparison, time) for arm, own in arms.items()]


def slowdowns_in(runs: Sequence[StoredRun]) -> list[Slowdown]:
    """Returns the regressions of these runs, which are newest first, that no later one of them has undone.

    Each is compared with the run before it, and with the last before them all, which shows a gradual slowdown.
    """
    slowdowns: list[Slowdown] = []
    told: set[tuple[str, str | None, str]] = set()
    for place, stored in enumerate(runs):
        run, among = stored.run, set(runs)
        outside = reference_for(run, (each.run for each in stored.earlier if each not in among))
        for reference in filter(None, [stored.reference, *[outside] * (outside is not stored.reference)]):
            comparison = compare(reference, run)
            changes = [each for each in comparison.regressions if (each.arm, each.kernel, str(run.machine)) not in told]
            for later in runs[:place]:
                changes = changes and _still_slow(changes, compare(reference, later.run))
            told |= {(each.arm, each.kernel, str(run.machine)) for each in changes}
            slowdowns += by_arm(changes, comparison, run.time)
    return slowdowns


def _still_slow(changes: Sequence[Change], later: Comparison) -> list[Change]:
    """The regressions that `later` does not show to be undone. A run of fewer kernels cannot clear a geomean."""
    measured = {(each.arm, each.kernel): each.kernels for each in later.changes if not each.regressed}
    return [each for each in changes if measured.get((each.arm, each.kernel), 0) < each.kernels]


def wrong_in(runs: Sequence[StoredRun], exact_arms: Mapping[str, Collection[str]]) -> list[Measurement]:
    """Returns the wrong outputs and crashes of these runs, which are newest first, that no later one has put right.

    Another compiler's arm counts only where `exact_arms` names it for the run's batch.
    """
    latest: dict[tuple[str, ...], Measurement | None] = {}
    for stored in runs:
        run, others = stored.run, exact_arms.get(stored.batch, ())
        identities, digests = {arm.name: arm.identity for arm in run.arms}, {k.name: k.digest for k in run.kernels}
        wrong = run.our_findings() + [each for each in run.findings() if each.arm in others]
        for each in run.measurements:
            if each.status in (TIMED, DIFFERS, FAILED):
                key = (each.arm, identities.get(each.arm, ""), each.kernel, digests.get(each.kernel, ""))
                latest.setdefault((*key, str(run.machine)), each if each in wrong else None)
    return list(filter(None, latest.values()))
