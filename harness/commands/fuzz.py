"""`samebits fuzz`"""

from __future__ import annotations

import re
from typing import Any

import click

from ...reports.findings import Language
from ...reports.store import Run
from ..campaign.coverage import coverage_rows, coverage_table
from ..campaign.driver import INTERRUPTED
from ..campaign.fuzzing import plan_campaign, run_campaign, stored_reply
from ..campaign.ledger import Prior
from ..campaign.options import CampaignOptions, fresh_seed, run_to_resume, settings_that_are_set
from ..campaign.session import Session
from ..engines import ENGINE_NAMES
from ..errors import BadInput
from ..replies import Reply
from ..targets import TargetSettings
from ..targets.arm_registry import can_be_timed
from .common import Ui, duration, subcommand, target_options, targets_by_name
from .output.campaign import show_campaign, show_findings, show_passes, show_refusals
from .output.progress import ProgressDisplay
from .sessions import OpenSession, language_option, seed_option, session_options, targets_to_fuzz

_DEFAULT_SECONDS = 60.0


def shard_of(text: str) -> tuple[int, int]:
    """Parses I/N as (index from 0, N). CI matrices count from 0 or from 1, so N/N is the same shard as 0/N."""
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 0 <= int(match[1]) <= int(match[2]) or int(match[2]) == 0:
        raise ValueError(f"{text!r} is not a shard such as 2/4")
    return (int(match[1]) - 1) % int(match[2]), int(match[2])


def timed_targets(names: tuple[str, ...], settings: TargetSettings) -> tuple[str, ...]:
    """Returns the targets of a hunt: those named, or else the usual ones that run on this CPU."""
    targets = targets_by_name(names, settings)
    timed = tuple(name for name, target in targets.items() if target.forks and can_be_timed(name, settings))
    if others := [name for name in names if name not in timed] or ([] if timed else list(targets)):
        raise BadInput(f"--hunt slow times code that runs in the calling thread, so it cannot take {', '.join(others)}")
    return timed


@subcommand(
    example="samebits fuzz --targets c,qbe --time 10m\n"
    "samebits fuzz --no-workarounds --seed 7 --stop-after 1\n"
    "samebits fuzz --targets qbe --focus pass:jam\n"
    "samebits fuzz --language numpy --targets numba --time 20m\n"
    "samebits fuzz --resume"
)
@target_options
@language_option
@seed_option
@click.option("--kernels", type=click.IntRange(min=1), metavar="N", help="Stop after N kernels.")
@click.option("--time", "seconds", type=duration, metavar="TIME", help="How long to fuzz.  [default: 1m]")
@click.option("--stop-after", type=click.IntRange(min=1), metavar="FINDINGS", help="Stop after this many findings.")
@click.option("--engine", type=click.Choice(ENGINE_NAMES), help="What chooses the kernels.  [default: random]")
@click.option(
    "--focus", metavar="FEATURE|pass:NAME", help="Steer to kernels that have this, or that this pass changes."
)
@click.option(
    "--hunt", type=click.Choice(["slow"]), help="Also time each kernel, and report a target that is far behind."
)
@click.option("--shard", type=shard_of, metavar="I/N", help="Run only the Ith of N parts of the kernels.")
@click.option("--resume", is_flag=True, help="Finish the latest unfinished campaign that has the options given.")
@click.option("--coverage", is_flag=True, help="Show the table of operations and types that were run.")
@session_options
def command(
    ui: Ui, open_session: OpenSession, names: tuple[str, ...], settings: TargetSettings, resume: bool, **given: Any
) -> Reply:
    """Run random kernels on each target, and reduce every disagreement to a finding."""
    if given["kernels"] and given["seconds"]:
        raise click.UsageError("give --kernels or --time, not both")
    if given["focus"] and (given["language"] is Language.NUMPY or given["engine"] not in (None, "random")):
        raise click.UsageError("--focus chooses kernels of POST Python itself, so it takes no --engine or --language")
    if given["hunt"] and given["language"] is Language.NUMPY:
        raise click.UsageError("--hunt slow times kernels of POST Python, so it is not for --language numpy")
    names = timed_targets(names, settings) if given["hunt"] else names
    coverage = given.pop("coverage")
    if coverage and given["language"] is Language.NUMPY:
        raise click.UsageError("--coverage is a table of POST Python's operations, so it is not for --language numpy")
    asked = {name: value for name, value in given.items() if value is not None}
    targets, chosen = list(targets_to_fuzz(names, settings, given["language"])), settings_that_are_set(settings)
    with open_session() as session:
        run = run_to_resume(session.store, asked | chosen | ({"targets": targets} if names else {})) if resume else None
        if run is None:
            defaults = {"seed": fresh_seed(), "seconds": None if "kernels" in asked else _DEFAULT_SECONDS}
            options = CampaignOptions(targets=targets, settings=chosen, **defaults | asked)
            return fuzz(ui, session, options, show_coverage=coverage)
        if run.finished is None:
            return fuzz(ui, session, CampaignOptions.of(run), run, show_coverage=coverage)
        reply = stored_reply(session.store, run)
    show_findings(ui.console, reply.data["findings"], session.out)
    totals = f"{reply.data['kernels']:,} kernels, findings: {len(reply.data['findings'])}"
    ui.console.print(f"The campaign from seed {reply.data['seed']} was finished already: {totals}.")
    return reply


def fuzz(
    ui: Ui,
    session: Session,
    options: CampaignOptions,
    into: Run | str | None = None,
    prior: Prior | None = None,
    show_coverage: bool = False,
) -> Reply:
    """Runs and shows one campaign. `into` is a run to resume, or a batch to join."""
    console, out, verb = ui.console, session.out, "Fuzzing"
    campaign = plan_campaign(session, options, prior)
    earlier = {cause.id for cause in campaign.ledger.causes}
    if isinstance(into, Run):
        verb = f"Resuming at {into.summary.get('kernels', 0):,} kernels: fuzzing"
        if into.options["tools"] != options.to_json()["tools"]:
            ui.warn([f"it began with other tools: {into.options['tools']}"])
    extent = f"{options.kernels:,} kernels" if options.kernels else f"{options.seconds:g} s"
    where = f"on {session.scheduler}" if session.scheduler else f"with --jobs {session.jobs}"
    console.print(f"{verb} {', '.join(options.targets)} from seed {options.seed} for {extent}, {where}.")
    with ProgressDisplay(console, out, options.kernels and options.kernels // options.shard[1]) as display:
        reply = run_campaign(session, campaign, options, display, into)
    if options.language is Language.NUMPY:
        show_refusals(console, reply.data)
    else:
        if show_coverage:
            console.print(coverage_table(coverage_rows(campaign.tally, campaign.target_set.asked)))
        shares = ", ".join(f"{name} {total['run']} of {total['of']}" for name, total in reply.data["coverage"].items())
        console.print(f"Pairs of operation and type that ran: {shares}. See {out / 'coverage.txt'}.")
        show_passes(console, reply.data)
    show_campaign(console, reply.data, out, {name: n for name, n in campaign.ledger.hits.items() if name in earlier})
    if campaign.ending == INTERRUPTED:
        console.print("`samebits fuzz --resume` finishes it.")
    return reply
