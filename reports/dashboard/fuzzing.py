"""What the fuzzer has covered, and how fast it goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ..store import Run, Store
from .charts import Chart, Point, chart_of


@dataclass(frozen=True, slots=True)
class Coverage:
    """Kernels by operation and type, on one target. A cell that is absent is not in its language, and 0 is a hole.

    `cells` are summed over so many `campaigns`, and `latest` are those that the last of them ran.
    """

    cells: dict[tuple[str, str], int]
    operations: list[str]
    types: list[str]
    campaigns: int
    latest: set[tuple[str, str]]

    @property
    def covered(self) -> int:
        return sum(map(bool, self.cells.values()))


def coverage_of(store: Store) -> dict[str, Coverage]:
    tables, batches = {}, [store.coverage(batch=batch) for batch in store.covered_batches()]
    for target, rows in sorted(store.coverage().items()):
        own = [batch[target] for batch in batches if target in batch]
        latest = {(operation, dtype) for operation, dtype, kernels in own[0] if kernels}
        cells = {(operation, dtype): kernels for operation, dtype, kernels in rows}
        operations = list(dict.fromkeys(operation for operation, _ in cells))
        # The row that has the most types gives their order.
        widths = Counter(operation for operation, _ in cells)
        types = dict.fromkeys(dtype for _, dtype in sorted(cells, key=lambda cell: -widths[cell[0]]))
        tables[target] = Coverage(cells, operations, list(types), len(own), latest)
    return tables


def throughput_of(runs: Iterable[Run]) -> dict[str, Chart]:
    """Charts of kernels per second and per CPU second, with a line for each engine and set of targets."""
    per_second, per_cpu_second = [], []
    for run in runs:
        summary = run.summary
        if run.command != "fuzz" or not summary.get("kernels"):
            continue
        name = f"{summary.get('engine', 'random')} on {', '.join(summary.get('targets', {}))}"
        commit = str(run.machine.get("commit", ""))
        for points, seconds in ((per_second, summary.get("seconds")), (per_cpu_second, cpu_seconds([run]).total())):
            if seconds:
                points.append(Point(run.started, summary["kernels"] / seconds, commit=commit, group=name, name=name))
    return {"Kernels a second": chart_of(per_second), "Kernels a CPU-second": chart_of(per_cpu_second)}


def outcomes_of(runs: Iterable[Run]) -> dict[str, Counter[str]]:
    """Returns each target's kernels by outcome."""
    sums: dict[str, Counter[str]] = {}
    for run in runs:
        for name, outcomes in run.summary.get("targets", {}).items():
            sums.setdefault(name, Counter()).update(outcomes)
    return sums


def cpu_seconds(runs: Iterable[Run]) -> Counter[str]:
    """The CPU seconds of the fuzzing runs, summed by phase."""
    phases: Counter[str] = Counter()
    for run in runs:
        phases.update(run.summary.get("cpu_seconds", {}) if run.command == "fuzz" else {})
    return phases
