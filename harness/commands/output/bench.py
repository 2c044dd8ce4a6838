"""A benchmark run and a comparison, for people and as JSON."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from statistics import geometric_mean
from typing import Any

from msgspec import to_builtins
from rich.console import Console
from rich.text import Text

from ....reports import benchmarks_ratios as ratios
from ....reports.benchmarks import BASELINE, CONTROL, TIMED, UNSUPPORTED, BenchRun
from ....reports.benchmarks_compare import TEST, Change, Comparison
from ....reports.benchmarks_ratios import Ratio
from .tables import plain_table

# A column's width, with its interval, and what the kernel's name and the baseline's time take.
_COLUMN, _MARGIN = 16, 38


def show_run(console: Console, run: BenchRun) -> None:
    arms = [arm.name for arm in run.arms if not arm.absent and arm.name != BASELINE]
    kernels = [kernel.name for kernel in run.kernels if not kernel.skipped]
    console.print(f"\nSpeed against the baseline (cc -O2), with {ratios.CONFIDENCE:.0%} intervals; more is faster.")
    width = max(1, (console.width - _MARGIN) // _COLUMN)
    for shown in (arms[start : start + width] for start in range(0, len(arms), width)):
        rows = [[name, _time_cell(run, name), *(_cell(run, name, arm) for arm in shown)] for name in kernels]
        console.print(plain_table(["Kernel", "Baseline", *shown], rows))
    headings = ["Arm", "Against", "Kernels", "Geomean speed", "Slowest kernel", "Compile time", "Compile speed"]
    ufuncs, workgroups = run.parts().values()
    if any(not kernel.skipped for kernel in ufuncs.kernels):
        console.print(plain_table(headings, [_geomean_row(ufuncs, *pair) for pair in ratios.headline_pairs(run)]))
    if pairs := [pair for pair in ratios.headline_pairs(run) if ratios.shared_kernels(workgroups, *pair)]:
        console.print("Workgroup kernels:")
        console.print(plain_table(headings, [_geomean_row(workgroups, *pair) for pair in pairs]))
    console.print(f"{CONTROL} is a second build of the baseline: how far it is from 1 shows the noise.", soft_wrap=True)
    for line in omissions(run):
        console.print(line, soft_wrap=True)
    for each in run.findings():
        console.print(
            Text.assemble((f"Finding: {each.arm} on {each.kernel}", "bold red"), f": {each.detail}"), soft_wrap=True
        )


def run_line(run: BenchRun) -> str:
    commit = f" at {run.commit[:12]}{' with changes' * run.dirty}" if run.commit else ""
    return f"Run {run.id}{commit}, on {', '.join(run.machine.values())}: {run.seconds:.0f} s."


def omissions(run: BenchRun) -> list[str]:
    declined = defaultdict(list)
    for each in run.measurements:
        if each.status == UNSUPPORTED:
            declined[each.arm, each.detail].append(each.kernel)
    return [
        *(f"Absent: {arm.name}: {arm.absent}" for arm in run.arms if arm.absent),
        *(f"Not timed: {kernel.name}: {kernel.skipped}" for kernel in run.kernels if kernel.skipped),
        *(f"Unsupported: {arm} on {', '.join(kernels)}: {why}" for (arm, why), kernels in declined.items()),
    ]


def show_comparison(console: Console, comparison: Comparison) -> None:
    commits = f", commits {comparison.commit_range}" if comparison.commit_range else ""
    console.print(f"\nCompared with run {comparison.before}{commits}.\nTest: {TEST}.", soft_wrap=True)
    shown = [change for change in comparison.changes if change.kernel is None or change.regressed]
    console.print(plain_table(["Arm", "Of", "Before", "After", "Change in time", "p", ""], map(_change_row, shown)))
    for note in comparison.notes:
        console.print(f"Note: {note}", soft_wrap=True)
    for line in [f"Regression: {comparison.describe(each)}" for each in comparison.regressions] or ["No regression."]:
        console.print(line, soft_wrap=True)


def run_json(run: BenchRun) -> dict[str, Any]:
    def geomeans(part: BenchRun, arm: str, against: str) -> dict[str, Ratio | None]:
        return {"geomean": ratios.geomean(part, arm, against), "compile": ratios.compile_geomean(part, arm, against)}

    def described(arm: str, against: str) -> dict[str, Any]:
        kernels = ratios.shared_kernels(run, arm, against)
        return {
            "arm": arm,
            "against": against,
            **geomeans(run, arm, against),
            **{name: geomeans(part, arm, against) for name, part in run.parts().items()},
            "kernels": {name: ratios.kernel_ratio(run, name, arm, against) for name in kernels},
        }

    return {
        "ratios": to_builtins([described(*pair) for pair in ratios.headline_pairs(run)]),
        "findings": [
            {key: getattr(each, key) for key in ("arm", "kernel", "status", "detail")} for each in run.findings()
        ],
        "omissions": omissions(run),
        "run": run.to_json(),
    }


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}" if value >= 0.1 else f"{value:#.2g}"


def _ratio_text(ratio: Ratio | None) -> str:
    if ratio is None:
        return ""
    return f"{_number(ratio.value)}×" + (
        f" ({_number(ratio.low)}–{_number(ratio.high)})" if ratio.low and ratio.high else ""
    )


def _seconds_text(samples: Sequence[float]) -> str:
    if not samples:
        return ""
    seconds = geometric_mean(samples)
    return f"{_number(seconds * 1e6)} µs" if seconds < 1e-3 else f"{_number(seconds * 1e3)} ms"


def _time_cell(run: BenchRun, kernel: str) -> str | Text:
    return _seconds_text(run.times(kernel, BASELINE)) or _cell(run, kernel, BASELINE)


def _cell(run: BenchRun, kernel: str, arm: str) -> str | Text:
    found = run.measurement(kernel, arm)
    if found and found.status != TIMED:
        return Text(found.status, "yellow" if found.status == UNSUPPORTED else "bold red")
    if (ratio := ratios.kernel_ratio(run, kernel, arm)) is None:
        return _seconds_text(run.times(kernel, arm))
    return _number(ratio.value) + (f" ±{ratio.high / ratio.value - 1:.0%}" if ratio.high else "")


def _geomean_row(run: BenchRun, arm: str, against: str) -> list[str | int]:
    kernels = ratios.shared_kernels(run, arm, against)
    speeds = [(ratio.value, name) for name in kernels if (ratio := ratios.kernel_ratio(run, name, arm, against))]
    slowest = f"{_number(min(speeds)[0])}× {min(speeds)[1]}" if speeds else ""
    compiling = _seconds_text(list(filter(None, (ratios.compile_seconds(run, name, arm) for name in kernels))))
    speed, compile_speed = (_ratio_text(of(run, arm, against)) for of in (ratios.geomean, ratios.compile_geomean))
    # An interpreter's time to compile is too short to measure.
    is_compiled = arm not in run.interpreters and against not in run.interpreters
    return [arm, against, len(kernels), speed, slowest, *((compiling, compile_speed) if is_compiled else ("", ""))]


def _change_row(change: Change) -> list[str | Text]:
    return [
        change.arm,
        change.subject,
        f"{_number(change.before)}×",
        f"{_number(change.after)}×",
        f"{change.slowdown:+.1%} ({change.low:+.1%} to {change.high:+.1%})",
        f"{change.p_value:.2g}",
        Text("regressed", "bold red") if change.regressed else "",
    ]
