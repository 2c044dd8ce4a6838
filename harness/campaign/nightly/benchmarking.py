"""A night's benchmarks."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ....reports.benchmarks import DIFFERS, TIMED
from ....reports.benchmarks_ratios import geomean
from ....reports.nightly import Night
from ....reports.store import Store
from ...bench import history
from ...bench.running import Plan, gaps, run_benchmarks
from ...bench.workloads import find_workloads
from ...targets import Target, TargetSettings
from ...targets.arm_registry import can_be_timed
from ...targets.base import dialect_of


def benchmark(
    night: Night,
    store: Store,
    targets: Mapping[str, Target],
    settings: TargetSettings,
    only: Sequence[str],
    say: Callable[[str], None],
) -> None:
    """Times the targets and stores the run, so that the store's news shows what is slower or wrong."""
    timed = [name for name in targets if can_be_timed(name, settings)]
    if untimed := [name for name in targets if name not in timed]:
        # It is an error only where benchmarks were asked for by name, and none can be run.
        (night.problems if only and not timed else night.notes).append(f"{', '.join(untimed)} cannot be benchmarked.")
    if not timed:
        return
    run = run_benchmarks(Plan(timed, settings, *find_workloads(only=only)), say)
    history.keep(store, run, batch=night.run)
    night.speeds = {name: round(ratio.value, 3) for name in timed if (ratio := geomean(run, name))}
    night.exact_arms = [name for name in timed if not _has_its_own_math(targets[name])]
    night.notes += [
        f"{each.arm}, which has a math library of its own, {each.status} on the benchmark {each.kernel}: {each.detail}"
        for each in run.findings()
        if each.arm in timed and each.arm not in night.exact_arms
    ]
    measured = {each.arm for each in run.measurements if each.status in (TIMED, DIFFERS)}
    absent = {arm.name: f": {arm.absent}" for arm in run.arms if arm.absent}
    idle = [f"{name} was not benchmarked{absent.get(name, '')}" for name in timed if name not in measured]
    night.problems += gaps(run) or idle
    if refused := history.compare_with_history(store, run).refused:
        night.notes.append(f"The benchmarks were not compared: {refused}.")


def _has_its_own_math(target: Target) -> bool:
    dialect = dialect_of(target)
    return bool(dialect and dialect.first_lacking(frozenset(["math:exp:Float64"])))
