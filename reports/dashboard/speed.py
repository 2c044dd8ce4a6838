"""Benchmark runs as histories of ratios, and the regressions that `samebits bench --compare` finds in them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..benchmarks import BASELINE, CONTROL, OURS, BenchRun
from ..benchmarks_compare import Change, Comparison, compare, reference_for
from ..benchmarks_ratios import Ratio, geomean, headline_pairs, kernel_ratio, shared_kernels
from ..store import Record
from .charts import Chart, Point, chart_of
from .wording import counted, moment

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
    def slower_arms(self) -> dict[str, list[Change]]:
        """Each one's geomean comes before its kernels."""
        arms: defaultdict[str, list[Change]] = defaultdict(list)
        for change in sorted(self.regressions, key=lambda change: (change.kernel is not None, -change.slowdown)):
            arms[change.arm].append(change)
        return dict(arms)

    def is_flagged(self, arm: str, kernel: str | None) -> bool:
        return any((change.arm, change.kernel) == (arm, kernel) for change in self.regressions)

    def point(self, ratio: Ratio, flagged: bool, measured: Hashable, detail: str = "") -> Point:
        name = ", ".join(filter(None, [self.machine, detail]))
        return Point(self.time, ratio.value, ratio.low, ratio.high, self.run.commit, flagged, (name, measured), name)


@dataclass(frozen=True, slots=True)
class Speed:
    """`runs` are newest first. `kernels` has, for each kernel, a chart for each arm."""

    runs: list[Timed]
    geomeans: dict[Pair, Chart]
    kernels: dict[str, dict[str, Chart]]

    @property
    def backends(self) -> list[str]:
        """Ours in the latest run, with all their passes."""
        arms = self.runs[0].run.arms if self.runs else []
        return [a.name for a in arms if a.role == OURS and "/" not in a.name and (a.name, BASELINE) in self.geomeans]

    def latest_with(self, kernel: str) -> Timed:
        return next(timed for timed in self.runs if any(each.name == kernel for each in timed.run.kernels))


def speed_of(records: Iterable[Record], warnings: list[str]) -> Speed:
    dated = []
    for record in records:
        try:
            run = BenchRun.from_json(record.body, f"The benchmark run of {moment(record.time)}")
            dated.append((run.time, record.time, run))
        except ValueError as error:
            warnings.append(f"{error}. It is left out.")
    dated.sort(key=lambda each: each[:2], reverse=True)
    runs = [run for *_, run in dated]
    differing = _differing_keys([run.machine for run in runs])
    history = []
    for place, (time, _, run) in enumerate(dated):
        reference = reference_for(run, (other for other in runs[place + 1 :] if other.machine == run.machine))
        machine = ", ".join(run.machine.get(key, "?") for key in differing)
        history.append(Timed(run, time, compare(reference, run) if reference else None, machine))
    return Speed(history, _geomeans(history), _kernels(history))


def _differing_keys(machines: Sequence[Mapping[str, str]]) -> list[str]:
    keys = dict.fromkeys(key for machine in machines for key in machine)
    return [key for key in keys if len({machine.get(key) for machine in machines}) > 1]


def _geomeans(history: Sequence[Timed]) -> dict[Pair, Chart]:
    """A geomean over other kernels is another figure, and gets a line of its own."""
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
