"""`samebits conform`"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from ...generators.conformance import RULES, Check
from ...oracles.errors import CaseError
from ...reports.store import open_store
from ..conformance.running import Conformance, evidence_folder, record, run_suite
from ..conformance.scores import Score, Scorecard
from ..conformance.suite import Mark, all_checks, matching
from ..errors import BadInput
from ..targets import Target, TargetSettings
from ..targets.outcomes import Outcome
from ..triage.known import KnownFaults
from .campaigns import prepare_out
from .common import Reply, Ui, available_targets, jobs_option, known_option, out_option, subcommand, target_options
from .output.campaign import exit_status
from .output.known import known_json, show_known
from .output.tables import plain_table

_MARKS_SHOWN = 20


@subcommand(example="samebits conform --targets qbe\nsamebits conform --only shifts --only 'casts/*/Float32'")
@target_options
@click.option("--only", "patterns", multiple=True, metavar="RULE|CHECK", help="Just these; wildcards are allowed.")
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
    checks = _chosen(patterns)
    if listing:
        ui.console.print("\n".join(check.name for check in checks), soft_wrap=True)
        return Reply({"checks": [{"check": check.name, "rule": check.rule} for check in checks]})
    targets = available_targets(names, settings)
    prepare_out(out)
    card, checked = _run(ui, checks, targets, known, jobs)
    scores = record(replace(card, only=patterns), targets, out, partial=bool(patterns))
    del scores["failed_checks"]  # The reply has them as `failures` and `known_failures`.
    _show_scores(ui, card)
    excused = [mark for mark in card.marks if mark.known]
    hits = Counter(mark.known for mark in excused)
    show_known(ui.console, checked, hits)
    failures = _listed(ui, "Failed", [mark for mark in card.marks if mark.outcome.failed and not mark.known], out)
    unjudged = _listed(ui, "Unjudged", [mark for mark in card.marks if mark.outcome is Outcome.UNJUDGED], out)
    if failures:
        ui.console.print(f"The failed checks are saved under {out / 'conformance'}.", soft_wrap=True)

    data = scores | known_json(checked, hits)
    data |= {"seconds": round(time.monotonic() - started, 2), "failures": failures, "unjudged": unjudged}
    data |= {"known_failures": [_mark_json(mark, out) | {"known": mark.known} for mark in excused]}
    idle = [name for name, score in card.by_target().items() if not score.judged]
    abandoned = 0 if failures else sum(mark.is_abandoned for mark in card.marks)
    if idle or abandoned:
        data["error"] = f"{', '.join(idle)} judged nothing" if idle else f"{abandoned} checks were not run, after hangs"
        ui.errors.print(f"error: {data['error']}")
    # The dashboard and the night's summary learn from this which known faults are fixed, and what was not judged.
    with open_store(out) as store, store.transaction():
        store.finish_run(
            store.start_run("conform"), {key: data[key] for key in ("known", "fixed", "error") if key in data}
        )
    return Reply(data, exit_status(bool(failures), data.get("error", "")))


def _chosen(patterns: Sequence[str]) -> list[Check]:
    try:
        checks = all_checks()
    except CaseError as error:
        raise BadInput(str(error)) from None
    wanted = set()
    for pattern in patterns or ["*"]:
        if not (found := matching(checks, pattern)):
            raise BadInput(f"no check matches {pattern!r}. The rules are: {', '.join(RULES)}")
        wanted.update(check.name for check in found)
    return [check for check in checks if check.name in wanted]


def _run(ui: Ui, checks: Sequence[Check], targets: Sequence[Target], known: KnownFaults, jobs: int) -> Conformance:
    columns = ("Checks", *Progress.get_default_columns()[1:2], MofNCompleteColumn())
    with Progress(*columns, console=ui.errors, transient=True, disable=not ui.errors.is_terminal) as progress:
        bar = progress.add_task("", total=len(checks))
        return run_suite(checks, targets, known.faults, jobs, lambda done: progress.update(bar, completed=done))


def _show_scores(ui: Ui, card: Scorecard) -> None:
    def row(name: str, standing: str, scores: Mapping[str, Score]) -> list[str | Text]:
        return [name, standing, *(Text(str(score), "red" if score.failed else "") for score in scores.values())]

    rows = [row(rule, "pinned" if RULES[rule].pinned else "open", card.by_target([rule])) for rule in card.rules]
    rows += [row("Total", "pinned", card.by_standing(True)), row("Total", "open", card.by_standing(False))]
    ui.console.print(plain_table(["Rule", "Standing", *card.targets], [*rows, row("Total", "all", card.by_target())]))
    comparisons = sum(mark.comparisons for mark in card.marks)
    ui.console.print(f"Checks that agreed, of those judged. {comparisons:,} elements were compared.")


def _listed(ui: Ui, heading: str, marks: Sequence[Mark], out: Path) -> list[dict[str, Any]]:
    """Prints the first few marks under `heading`, and returns the JSON records of all."""
    if marks:
        ui.console.print(f"\n{heading}:")
    for mark in marks[:_MARKS_SHOWN]:
        ui.console.print(f"  {mark.check} on {mark.target}: {mark.outcome}: {mark.detail}", soft_wrap=True)
    if len(marks) > _MARKS_SHOWN:
        ui.console.print(f"  and {len(marks) - _MARKS_SHOWN} more, which --json lists")
    return [_mark_json(mark, out) for mark in marks]


def _mark_json(mark: Mark, out: Path) -> dict[str, Any]:
    names = {"check": mark.check, "rule": mark.rule, "target": mark.target, "kind": mark.outcome.value}
    return names | {"cause": mark.detail} | ({"folder": str(evidence_folder(out, mark))} if mark.evidence else {})
