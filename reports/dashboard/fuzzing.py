"""What the fuzzer has covered, and how fast it goes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..store import Run
from .charts import Chart, Point, chart_of


@dataclass(frozen=True, slots=True)
class Coverage:
    """Kernels by operation and type, on one target. A cell that is absent is not in its language, and 0 is a hole."""

    cells: dict[tuple[str, str], int]
    operations: list[str]
    types: list[str]

    @property
    def covered(self) -> int:
        return sum(map(bool, self.cells.values()))


@dataclass(frozen=True, slots=True)
class Throughput:
    per_second: Chart
    per_cpu_second: Chart


def coverage_of(targets: Mapping[str, Sequence[Sequence[Any]]]) -> dict[str, Coverage]:
    tables = {}
    for target, rows in sorted(targets.items()):
        cells = {(operation, dtype): kernels for operation, dtype, kernels in rows}
        operations = list(dict.fromkeys(operation for operation, _ in cells))
        # The row that has the most types gives their order.
        widths = Counter(operation for operation, _ in cells)
        types = dict.fromkeys(dtype for _, dtype in sorted(cells, key=lambda cell: -widths[cell[0]]))
        tables[target] = Coverage(cells, operations, list(types))
    return tables


def throughput_of(runs: Iterable[Run]) -> Throughput:
    """Each engine and set of targets has its own line."""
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
    return Throughput(chart_of(per_second), chart_of(per_cpu_second))


def cpu_seconds(runs: Iterable[Run]) -> Counter[str]:
    """By phase."""
    phases: Counter[str] = Counter()
    for run in runs:
        phases.update(run.summary.get("cpu_seconds", {}) if run.command == "fuzz" else {})
    return phases
