"""`samebits conform`"""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import click
from rich.progress import BarColumn, MofNCompleteColumn, Progress
from rich.text import Text

from ...generators.conformance import RULES
from ..conformance.running import record_conformance, run_suite
from ..conformance.scores import Score, Scorecard
from ..conformance.suite import chosen_checks
from ..judge.availability import require
from ..replies import Reply
from ..results import prepare_out
from ..targets import TargetSettings
from ..targets.usage import chosen_targets
from ..triage.known import KnownFaults
from .common import Ui, jobs_option, known_option, out_option, subcommand, target_options
from .output.campaign import show_known
from .output.tables import plain_table

_CHECKS_SHOWN = 20


@subcommand(example="samebits conform --targets qbe\nsamebits conform --only shifts --only 'casts/*/Float32'")
@target_options
@click.option("--only", "patterns", multiple=True, metavar="RULE|CHECK", help="Run only these; wildcards are allowed.")
@click.option("--list", "listing", is_flag=True, help="Name the checks, and run nothing.")
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    names: tuple[str, ...],
    settings: TargetSettings,
    patterns: tuple[str, ...],
    listing: bool,
    known: KnownFaults,
    jobs: int,
    out: Path,
) -> Reply:
    """Score targets on the fixed conformance suite, rule by rule.

    It has every operator and cast for every pair of types at their edge values, all pairs of 8-bit values, every form
    of control flow, every layout, invalid programs and the corpus. A failed check is saved as a case to replay.
    One that a known fault accounts for lowers the score, but does not fail the run.
    """
    started = time.monotonic()
    checks = chosen_checks(patterns)
    if listing:
        ui.console.print("\n".join(check.name for check in checks))
        return Reply({"checks": [{"check": check.name, "rule": check.rule} for check in checks]})
    targets = chosen_targets(names, settings)
    require(targets)
    prepare_out(out)
    columns = ("Checks", BarColumn(), MofNCompleteColumn())
    with Progress(*columns, console=ui.errors, transient=True, disable=not ui.errors.is_terminal) as progress:
        bar = progress.add_task("", total=len(checks))
        card, checked = run_suite(checks, targets, known.faults, jobs, lambda n: progress.update(bar, completed=n))
    reply = record_conformance(replace(card, only=patterns), checked, targets, out)
    _show_scores(ui, card)
    show_known(ui.console, reply.data, with_hits=True)
    _show_checks(ui, "Failed", reply.data["failures"])
    _show_checks(ui, "Unjudged", reply.data["unjudged"])
    if reply.data["failures"]:
        ui.console.print(f"The failed checks are saved under {out / 'conformance'}.")
    return reply.with_data(seconds=round(time.monotonic() - started, 2))


def _show_scores(ui: Ui, card: Scorecard) -> None:
    def row(name: str, standing: str, scores: Mapping[str, Score]) -> list[str | Text]:
        return [name, standing, *(Text(str(score), "red" if score.failed else "") for score in scores.values())]

    rows = [row(rule, "pinned" if RULES[rule].pinned else "open", card.by_target([rule])) for rule in card.rules]
    rows += [row("Total", "pinned", card.by_standing(True)), row("Total", "open", card.by_standing(False))]
    ui.console.print(plain_table(["Rule", "Standing", *card.targets], [*rows, row("Total", "all", card.by_target())]))
    comparisons = sum(result.comparisons for result in card.results)
    ui.console.print(f"Checks that agreed, of those judged. {comparisons:,} elements were compared.")


def _show_checks(ui: Ui, heading: str, checks: Sequence[Mapping[str, str]]) -> None:
    if checks:
        ui.console.print(f"\n{heading}:")
    for each in checks[:_CHECKS_SHOWN]:
        ui.console.print(f"  {each['check']} on {each['target']}: {each['kind']}: {each['cause']}")
    if len(checks) > _CHECKS_SHOWN:
        ui.console.print(f"  and {len(checks) - _CHECKS_SHOWN} more, which --json lists")
