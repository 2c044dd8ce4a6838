"""A night's benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ...reports.benchmarks_compare import slowdown_since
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
    night.wrong_benchmarks = [f"{each.arm} on {each.kernel}: {each.detail}" for each in run.our_findings()]
    night.problems += summary.gaps(run)
    if comparison.refused:
        night.notes.append(f"The benchmarks were not compared: {comparison.refused}.")


def slowdowns(store: Store, since: float) -> list[str]:
    """Of the latest benchmark run, whichever command made it, if that was after `since`."""
    latest = next(history.stored_runs(store), None)
    if latest is None or latest.time < since:
        return []
    comparison = history.compare_with_history(store, latest)
    if not comparison.regressions:
        comparison = slowdown_since(since, latest, history.stored_runs(store)) or comparison
    return summary.regression_lines(comparison)
