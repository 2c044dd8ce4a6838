"""A night's benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...reports.benchmarks_ratios import geomean
from ...reports.nightly import Night
from ...reports.store import Store
from ..bench import history, summary
from ..bench.choosing import can_be_timed
from ..bench.running import Plan, run_benchmarks
from ..targets import TargetSettings


def benchmark(
    night: Night,
    store: Store,
    names: Sequence[str],
    settings: TargetSettings,
    only: Sequence[str],
    say: Callable[[str], None],
) -> None:
    if not (timed := [name for name in names if can_be_timed(name, settings)]):
        night.notes.append("Nothing was benchmarked: no target can be timed.")
        return
    run = run_benchmarks(Plan.of(timed, settings, only=only), say)
    comparison = history.compare_with_history(store, run)
    history.keep(store, run, batch=night.run)
    night.speeds = {name: round(ratio.value, 3) for name in timed if (ratio := geomean(run, name))}
    night.slower = summary.regression_lines(comparison)
    night.wrong_benchmarks = [f"{each.arm} on {each.kernel}: {each.detail}" for each in run.our_findings()]
    night.problems += summary.gaps(run)
    if comparison.refused:
        night.notes.append(f"The benchmarks were not compared: {comparison.refused}.")
