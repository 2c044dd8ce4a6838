"""`samebits fuzz`"""

from __future__ import annotations

import random
import re
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click

from ...reports.store import Run
from ..campaign.budget import Budget
from ..campaign.coverage import coverage_rows, coverage_table, show_totals, write_coverage
from ..campaign.driver import INTERRUPTED
from ..campaign.ledger import Given
from ..campaign.orders import Order, run_to_resume
from ..campaign.plan import generated_rounds
from ..campaign.work import Panel
from ..engines import ENGINE_NAMES, open_engine
from ..targets import TargetSettings, make_targets
from .campaigns import OpenVenue, Venue, conclude, record_end, run_campaign, seed_option, venue_options
from .common import Exit, Reply, chosen_targets, subcommand, target_options
from .output.campaign import findings_json, show_findings
from .output.progress import ProgressDisplay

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
    """Parses I/N as (index from 0, N). CI matrices count from 0 or from 1, so N/N is the same shard as 0/N."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 0 <= int(match[1]) <= int(match[2]) or int(match[2]) == 0:
        raise ValueError(f"{text!r} is not a shard such as 2/4")
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


def fresh_seed() -> int:
    return random.SystemRandom().randrange(2**32)


def target_names(names: Sequence[str], settings: TargetSettings) -> list[str]:
    """Checks the given target names and returns them, or else returns the default ones."""
    targets = chosen_targets(names, settings)
    return list(dict.fromkeys(names)) or [target.name for target in targets]


def settings_that_are_set(settings: TargetSettings) -> dict[str, Any]:
    return {name: value for name, value in settings.to_json().items() if value}


@subcommand(
    example="samebits fuzz --targets c,qbe --time 10m\n"
    "samebits fuzz --no-workarounds --seed 7 --stop-after 1\n"
    "samebits fuzz --resume"
)
@target_options
@seed_option
@click.option("--kernels", type=click.IntRange(min=1), metavar="N", help="Judge so many kernels.")
@click.option("--time", "seconds", type=duration, metavar="TIME", help="Run for so long.  [default: 1m]")
@click.option("--stop-after", type=click.IntRange(min=1), metavar="FINDINGS", help="Stop at so many findings.")
@click.option("--engine", type=click.Choice(ENGINE_NAMES), help="Who chooses the kernels.  [default: random]")
@click.option("--shard", type=shard_of, metavar="I/N", help="Take the Ith of N shares of the kernels.")
@click.option("--resume", is_flag=True, help="Finish the latest unfinished campaign that has the options given.")
@click.option("--coverage", is_flag=True, help="Show the table of operations and types that were run.")
@venue_options
def command(
    open_venue: OpenVenue, names: tuple[str, ...], settings: TargetSettings, resume: bool, coverage: bool, **extent: Any
) -> Reply:
    """Run random kernels on each target, and reduce every disagreement to a finding."""
    if extent["kernels"] and extent["seconds"]:
        raise click.UsageError("give --kernels or --time, not both")
    asked = {name: value for name, value in extent.items() if value is not None}
    targets, chosen = target_names(names, settings), settings_that_are_set(settings)
    with open_venue() as venue:
        run = run_to_resume(venue.store, asked | chosen | ({"targets": targets} if names else {})) if resume else None
        if run is not None and run.finished is not None:
            return _as_it_ended(venue, run)
        defaults = {"seed": fresh_seed(), "seconds": None if "kernels" in asked else _DEFAULT_SECONDS}
        order = Order.of(run) if run else Order(targets=targets, settings=chosen, **defaults | asked)
        return fuzz(venue, order, run, show_coverage=coverage)


def fuzz(
    venue: Venue,
    order: Order,
    resumed: Run | None = None,
    batch: str | None = None,
    carried: Given | None = None,
    show_coverage: bool = False,
) -> Reply:
    console, store, out = venue.ui.console, venue.store, venue.out
    settings = TargetSettings().updated_from_json(order.settings)
    panel = Panel.of(make_targets(order.targets, settings), settings)
    engine = open_engine(order.engine, None if venue.scheduler else out)
    options = order.to_json() | {"tools": {name: list(words) for name, words in asdict(settings.tools).items()}}
    if resumed and resumed.options["tools"] != options["tools"]:
        venue.ui.errors.print(f"warning: it began with other tools: {resumed.options['tools']}", soft_wrap=True)
    extent = f"{order.kernels:,} kernels" if order.kernels else f"{order.seconds:g} s"
    where = f"on {venue.scheduler}" if venue.scheduler else f"with --jobs {venue.jobs}"
    verb = f"Resuming at {resumed.summary.get('kernels', 0):,} kernels: fuzzing" if resumed else "Fuzzing"
    console.print(f"{verb} {', '.join(order.targets)} from seed {order.seed} for {extent}, {where}.", soft_wrap=True)

    def begin() -> Run:
        with store.transaction():
            run = resumed or store.start_run("fuzz", options, batch or order.batch)
            store.claim(run)
        return run

    rounds = generated_rounds(engine, order.seed, order.kernels, *order.shard)
    display = ProgressDisplay(console, out, order.kernels and order.kernels // order.shard[1])
    ran = run_campaign(venue, begin, rounds, panel, Budget(order.seconds, order.stop_after), display, carried)
    rows = coverage_rows(ran.campaign.tally, panel.asked)
    with store.transaction():
        store.put_coverage(ran.run, rows)
        covered = write_coverage(rows, out)
    if show_coverage:
        console.print(coverage_table(rows), soft_wrap=True)
    show_totals(console, covered, out)
    reply = conclude(venue, ran, order.seed)
    reply = Reply(reply.data | {"engine": order.engine, "coverage": covered}, reply.status)
    record_end(store, ran.run, reply, is_finished=ran.campaign.ending != INTERRUPTED)
    if ran.campaign.ending == INTERRUPTED:
        console.print("`samebits fuzz --resume` finishes it.")
    return reply


def _as_it_ended(venue: Venue, run: Run) -> Reply:
    """Shows a finished campaign's results again, for `--resume` after a kill that followed the last write."""
    data = dict(run.summary)
    status, met = Exit(data.pop("status")), {finding.id: finding for finding in venue.store.findings_of(run)}
    # An earlier version passed a campaign with failures that it had not traced.
    status = Exit.FINDINGS if status is Exit.OK and data["unexamined"] else status
    findings = [met[name] for name in data.pop("finding_ids") if name in met]
    states = {entry.finding.id: entry.state.value for entry in venue.store.findings()}
    show_findings(venue.ui.console, findings, states, venue.out)
    totals = f"{data['kernels']:,} kernels, findings: {len(findings)}"
    venue.ui.console.print(f"The campaign from seed {data['seed']} was finished already: {totals}.")
    if "error" in data:
        venue.ui.errors.print(f"error: {data['error']}", soft_wrap=True)
    return Reply(data | {"findings": findings_json(findings, states, venue.out)}, status)
