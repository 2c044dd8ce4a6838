"""`samebits fuzz`"""

from __future__ import annotations

import random
import re
from pathlib import Path

import click

from ..campaign.coverage import coverage_table, show_totals, write_coverage
from ..campaign.driver import Budget, Campaign
from ..campaign.plan import Generated, index_rounds
from ..campaign.progress import ProgressDisplay
from ..campaign.work import Panel
from ..engines import ENGINE_NAMES, open_engine
from ..targets import TargetSettings
from .campaigns import conclude, prepare_out, run_campaign
from .common import Reply, Ui, chosen_targets, jobs_option, out_option, subcommand, target_options

_DEFAULT_SECONDS = 60.0
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}
_SPAN = r"(\d+\.?\d*|\.\d+)([smhd]|$)"


def duration(text: str) -> float:
    spans = re.findall(_SPAN, text) if re.fullmatch(f"(?:{_SPAN})+", text) else []
    seconds = sum(float(number) * _UNITS[unit] for number, unit in spans)
    if seconds <= 0:
        raise ValueError(f"{text!r} is not a length of time such as 90s, 10m or 1h30m")
    return seconds


def shard_of(text: str) -> tuple[int, int]:
    """CI matrices count from 0 or from 1, so N/N is the same shard as 0/N."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 0 <= int(match[1]) <= int(match[2]) or int(match[2]) == 0:
        raise ValueError(f"{text!r} is not a shard such as 2/4")
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


@subcommand(example="samebits fuzz --targets c,qbe --time 10m\nsamebits fuzz --no-workarounds --seed 7 --stop-after 1")
@target_options
@click.option("--seed", type=click.IntRange(min=0), metavar="N", help="[default: a fresh one]")
@click.option("--kernels", type=click.IntRange(min=1), metavar="N", help="Judge so many kernels.")
@click.option("--time", "seconds", type=duration, metavar="TIME", help="Run for so long.  [default: 1m]")
@click.option("--stop-after", type=click.IntRange(min=1), metavar="FINDINGS", help="Stop at so many findings.")
@click.option("--engine", type=click.Choice(ENGINE_NAMES), default="random", show_default=True)
@click.option("--shard", type=shard_of, default="1/1", metavar="I/N", help="Take the Ith of N shares of the kernels.")
@click.option("--coverage", is_flag=True, help="Show the table of operations and types that were run.")
@jobs_option
@out_option
def command(
    ui: Ui,
    names: tuple[str, ...],
    settings: TargetSettings,
    seed: int | None,
    kernels: int | None,
    seconds: float | None,
    stop_after: int | None,
    engine: str,
    shard: tuple[int, int],
    coverage: bool,
    jobs: int,
    out: Path,
) -> Reply:
    """Run random kernels on each target, and reduce every disagreement to a finding."""
    if kernels is not None and seconds is not None:
        raise click.UsageError("give --kernels or --time, not both")
    panel = Panel.of(chosen_targets(names, settings), settings)
    prepare_out(out)
    source = open_engine(engine, out)
    campaign_seed = random.SystemRandom().randrange(2**32) if seed is None else seed
    seconds = None if kernels else seconds or _DEFAULT_SECONDS
    rounds = (
        [Generated(source, campaign_seed, indices.start, len(indices)) for indices in ranges]
        for ranges in index_rounds(kernels, *shard)
    )
    asked = [target.name for target in panel.asked]
    extent = f"{kernels:,} kernels" if kernels else f"{seconds:g} s"
    ui.console.print(f"Fuzzing {', '.join(asked)} from seed {campaign_seed} for {extent}, with --jobs {jobs}.")

    campaign = Campaign(rounds, panel, Budget(seconds, stop_after), out)
    run_campaign(campaign, jobs, ProgressDisplay(ui.console, out, kernels and kernels // shard[1]))
    covered = write_coverage(campaign.tally, panel.asked, out)
    if coverage:
        ui.console.print(coverage_table(campaign.tally, panel.asked), soft_wrap=True)
    show_totals(ui.console, covered, out)
    reply = conclude(ui, campaign, campaign_seed, out)
    return Reply(reply.data | {"engine": engine, "coverage": covered}, reply.status)
