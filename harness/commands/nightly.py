"""`samebits nightly`"""

from __future__ import annotations

import functools

import click

from ...reports.findings import Language
from ..bench.workloads import find_workloads
from ..campaign.nightly.night import NightPlan, run_night
from ..campaign.options import fresh_seed
from ..engines import ENGINE_NAMES
from ..replies import Reply
from ..targets import TargetSettings
from .common import Ui, comma_list, duration, subcommand, target_options
from .fuzz import fuzz
from .sessions import OpenSession, language_option, seed_option, session_options, targets_to_fuzz


def _engines(text: str) -> list[str]:
    if not (names := comma_list(text)) or set(names) - set(ENGINE_NAMES):
        raise ValueError(f"{text!r} is not a list of {', '.join(ENGINE_NAMES)}")
    return names


@subcommand(example="samebits nightly --time 2h\nsamebits nightly --targets c,qbe --time 1m --no-bench")
@target_options
@language_option
@click.option(
    "--time", "seconds", type=duration, default="30m", show_default=True, metavar="TIME", help="How long to fuzz."
)
@click.option(
    "--engines",
    "--engine",
    type=_engines,
    metavar="NAME,…",
    help=f"Of {', '.join(ENGINE_NAMES)}.  [default: all that are installed]",
)
@seed_option
@click.option("--bench", "only", type=comma_list, metavar="PATTERN,…", help="Time only these kernels, by name or kind.")
@click.option("--no-bench", is_flag=True, help="Time nothing.")
@session_options
def command(
    ui: Ui,
    open_session: OpenSession,
    names: tuple[str, ...],
    settings: TargetSettings,
    language: Language | None,
    seconds: float,
    engines: list[str] | None,
    seed: int | None,
    only: list[str] | None,
    no_bench: bool,
) -> Reply:
    """Replay the findings, fuzz, benchmark, build the dashboard, and write OUT/summary.md.

    A step that cannot be done is reported, and the others still run. The store's oldest results are dropped.
    """
    if only and not no_bench:
        find_workloads(only=only)  # A misspelt name is refused now, and not after hours of fuzzing.
    targets, seed = targets_to_fuzz(names, settings, language), fresh_seed() if seed is None else seed
    benchmarks = None if no_bench else only or ()
    with open_session() as session:
        run = functools.partial(fuzz, ui, session)
        plan = NightPlan(targets, settings, seed, seconds, engines, benchmarks, run, language or Language.POST)
        reply, page = run_night(session, plan)
    ui.console.print(f"\n{page}\nThis is {reply.data['summary']}. The dashboard is {reply.data['report']}.")
    return reply
