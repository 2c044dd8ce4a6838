"""Benchmark runs as histories of ratios, and the regressions that `samebits bench --compare` finds in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from ..benchmarks import BASELINE, CONTROL, OURS, BenchRun
from ..benchmarks_compare import Change, Comparison
from ..benchmarks_history import Slowdown, StoredRun, by_arm
from ..benchmarks_ratios import Ratio, geomean, headline_pairs, kernel_ratio, shared_kernels
from .charts import Chart, Point, chart_of
from .wording import counted

Pair = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Timed:
    """A run, and how it compares with the earlier one that is most like it, if there is one."""

    run: BenchRun
    time: float
    comparison: Comparison | None
    machine: str

    @property
    def regressions(self) -> list[Change]:
        return self.comparison.regressions if self.comparison else []

    @property
    def slowdowns(self) -> list[Slowdown]:
        return by_arm(self.regressions, self.comparison, self.time) if self.comparison else []

    def is_flagged(self, arm: str, kernel: str | None) -> bool:
        return any((change.arm, change.kernel) == (arm, kernel) for change in self.regressions)

    def point(self, ratio: Ratio, flagged: bool, measured: Hashable, detail: str = "") -> Point:
        name = ", ".join(filter(None, [self.machine, detail]))
        return Point(self.time, ratio.value, ratio.low, ratio.high, self.run.commit, flagged, (name, measured), name)


@dataclass(frozen=True, slots=True)
class Speed:
    """The benchmark history. `runs` are newest first. `kernels` has, for each kernel, a chart for each arm."""

    runs: list[Timed]
    geomeans: dict[Pair, Chart]
    kernels: dict[str, dict[str, Chart]]

    @property
    def backends(self) -> list[str]:
        """The names of our backends in the latest run, less those with some passes off."""
        arms = self.runs[0].run.arms if self.runs else []
        return [a.name for a in arms if a.role == OURS and "/" not in a.name and (a.name, BASELINE) in self.geomeans]

    def latest_with(self, kernel: str) -> Timed:
        return next(timed for timed in self.runs if any(each.name == kernel for each in timed.run.kernels))


def speed_of(runs: Sequence[StoredRun]) -> Speed:
    differing = _differing_keys([each.run.machine for each in runs])
    history = [
        Timed(each.run, each.run.time, each.comparison, ", ".join(each.run.machine.get(key, "?") for key in differing))
        for each in runs
    ]
    return Speed(history, _geomeans(history), _kernels(history))


def _differing_keys(machines: Sequence[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for machine in machines for key in machine)
    return [key for key in keys if len({machine.get(key) for machine in machines}) > 1]


def _geomeans(history: Sequence[Timed]) -> dict[Pair, Chart]:
    """A chart of geomeans for each pair of arms. One over other kernels is not comparable, so gets its own line."""
    points: defaultdict[Pair, list[Point]] = defaultdict(list)
    for timed in history:
        run = timed.run
        identities, digests = {arm.name: arm.identity for arm in run.arms}, {k.name: k.digest for k in run.kernels}
        for arm, against in sorted(headline_pairs(run), key=lambda pair: pair[0] == CONTROL):
            if ratio := geomean(run, arm, against):
                kernels = hash(frozenset((name, digests[name]) for name in shared_kernels(run, arm, against)))
                flagged = against == BASELINE and timed.is_flagged(arm, None)
                point = timed.point(ratio, flagged, (identities[arm], kernels), counted(ratio.kernels, "kernel"))
                points[arm, against].append(point)
    return {pair: chart_of(own) for pair, own in points.items()}


def _kernels(history: Sequence[Timed]) -> dict[str, dict[str, Chart]]:
    points: dict[str, defaultdict[str, list[Point]]] = {}
    for timed in history:
        for kernel in timed.run.kernels:
            arms = points.setdefault(kernel.name, defaultdict(list))
            for arm in timed.run.arms:
                if arm.name != BASELINE and (ratio := kernel_ratio(timed.run, kernel.name, arm.name)):
                    flagged = timed.is_flagged(arm.name, kernel.name)
                    arms[arm.name].append(timed.point(ratio, flagged, (arm.identity, kernel.digest)))
    return {kernel: {arm: chart_of(own) for arm, own in arms.items()} for kernel, arms in points.items()}
