"""`samebits bench`"""

from __future__ import annotations

from dataclasses import asdict
from pathlib import Path

import click
from click.core import ParameterSource

from ...reports.benchmarks import BenchRun
from ...reports.benchmarks_compare import Comparison, compare
from ...reports.store import open_store, read_store
from ..bench import history
from ..bench.running import DEFAULT_ROUNDS, Plan, gaps, run_benchmarks
from ..bench.workloads import find_workloads
from ..replies import Exit, Reply
from ..targets import TargetSettings
from ..targets.arm_registry import require_used_by_arms
from ..userfiles import locate
from .common import Ui, out_option, subcommand, target_options
from .output.bench import run_json, run_line, show_comparison, show_run
from .output.tables import plain_table

_EXAMPLES = """\
samebits bench
samebits bench --targets c,qbe --compare
samebits bench examples/kernels.py --targets qbe,qbe/no-hoist,numba"""


@subcommand(example=_EXAMPLES)
@click.argument("files", nargs=-1, type=click.Path(path_type=Path), metavar="[FILE.py|PACKAGE]...")
@target_options
@click.option("--only", metavar="PATTERN,…", default="", help="Kernels by name or by kind, such as 'dot*,scans'.")
@click.option("--rounds", type=click.IntRange(1, 1000), default=DEFAULT_ROUNDS, show_default=True, metavar="N")
@click.option("--scale", type=click.FloatRange(1e-6, 1e6), default=1.0, metavar="X", help="X times as much data.")
@click.option("--each-pass", is_flag=True, help="Add an arm for each optional pass of each backend, with it off.")
@click.option("--compare", "compares", is_flag=True, help="Exit 1 if a backend is slower than in the last like run.")
@click.option("--against", metavar="RUN", help="Compare with this id, commit or file of --json output instead.")
@click.option("--show", metavar="RUN", help="Take this id, commit or file, and time nothing.")
@click.option("--list", "only_list", is_flag=True, help="Show the kernels and their data, and time nothing.")
@out_option
def command(
    ui: Ui,
    files: tuple[Path, ...],
    names: tuple[str, ...],
    settings: TargetSettings,
    only: str,
    rounds: int,
    scale: float,
    each_pass: bool,
    compares: bool,
    against: str | None,
    show: str | None,
    only_list: bool,
    out: Path,
) -> Reply:
    """Time kernels under each backend and each other compiler, as ratios to plain C under `cc -O2`.

    Without --targets it takes our backends, cpython, and numba, numba-vulkan and postpyc where they are installed.
    BACKEND/no-PASS is a backend with one pass off. Without files it takes the corpus.
    """
    if scale != scale:
        raise click.UsageError("--scale must be a number")
    if show is not None:
        _require_no_timing_options()
    require_used_by_arms(names, settings, each_pass)
    patterns = tuple(filter(None, map(str.strip, only.split(","))))
    plan = Plan(names, settings, *find_workloads([locate(file) for file in files], patterns, scale), rounds, each_pass)
    if only_list:
        return _listing(ui, plan)
    # A store that cannot be used, or a run that is not in it, is better found before the timing than after.
    with open_store(out) if show is None else read_store(out) as store:
        reference = None if against is None else history.find_run(store, against)
        if show is None:
            run = run_benchmarks(plan, ui.errors.print)
            show_run(ui.console, run)
            history.keep(store, run)
        else:
            show_run(ui.console, run := history.find_run(store, show))
        ui.console.print(run_line(run), soft_wrap=True)
        if reference:
            return _conclude(ui, run, compare(reference, run), is_demanded=True)
        return _conclude(ui, run, history.compare_with_history(store, run) if compares else None, is_demanded=False)


def _require_no_timing_options() -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        is_given = context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE
        if is_given and parameter.name not in ("show", "compares", "against", "out", "as_json"):
            name = parameter.opts[0] if isinstance(parameter, click.Option) else "a file"
            raise click.UsageError(f"{name} has no effect with --show, which times nothing and shows a whole run")


def _listing(ui: Ui, plan: Plan) -> Reply:
    records = [*(workload.record() for workload in plan.workloads), *plan.skipped]
    rows = [[each.name, each.kind, each.data or f"not timed: {each.skipped}"] for each in records]
    ui.console.print(plain_table(["Kernel", "Kind", "Inputs"], rows))
    return Reply({"kernels": [asdict(each) for each in records]})


def _conclude(ui: Ui, run: BenchRun, comparison: Comparison | None, is_demanded: bool) -> Reply:
    """Shows the comparison and picks the exit status. No run to compare with is an error only if one was named."""
    data = run_json(run) | {"comparison": comparison and comparison.to_json()}
    problems = gaps(run)
    if comparison and comparison.refused and is_demanded:
        problems.append(f"nothing was compared: {comparison.refused}")
    elif comparison and comparison.refused:
        ui.console.print(f"Nothing was compared: {comparison.refused}.", soft_wrap=True)
    elif comparison:
        show_comparison(ui.console, comparison)
    if problems:
        data["error"] = "; ".join(problems)
        ui.errors.print(f"error: {data['error']}", soft_wrap=True)
    if run.our_findings() or (comparison and comparison.regressions):
        return Reply(data, Exit.FINDINGS)
    return Reply(data, Exit.UNAVAILABLE if problems else Exit.OK)
