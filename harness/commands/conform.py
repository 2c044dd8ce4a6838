"""`samebits conform`"""

from __future__ import annotations

import re
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from rich.progress import MofNCompleteColumn, Progress
from rich.text import Text

from ...generators.conformance import RULES, Check
from ...oracles.casefile import write_case
from ...oracles.errors import CaseError
from ..campaign.summary import exit_status
from ..conformance.scores import Score, Scorecard
from ..conformance.suite import Mark, all_checks, mark_checks, matching
from ..display import plain_table
from ..errors import BadInput
from ..outcomes import Outcome
from ..pool import JudgePool
from ..targets import Target, TargetSettings
from .common import Reply, Ui, available_targets, jobs_option, out_option, subcommand, target_options

_BATCH = 24
_MARKS_SHOWN = 20


@subcommand(example="samebits conform --targets qbe\nsamebits conform --only shifts --only 'casts/*/Float32'")
@target_options
@click.option("--only", "patterns", multiple=True, metavar="RULE|CHECK", help="Just these; wildcards are allowed.")
@click.option("--list", "listing", is_flag=True, help="Name the checks, and run nothing.")
@jobs_option
@out_option
def command(
    ui: Ui,
    names: tuple[str, ...],
    settings: TargetSettings,
    patterns: tuple[str, ...],
    listing: bool,
    jobs: int,
    out: Path,
) -> Reply:
    """Score targets on the fixed conformance suite, rule by rule.

    It has every operator and cast for every pair of types at their edge values, all pairs of 8-bit values, every form
    of control flow, every layout, invalid programs and the corpus. A failed check is saved as a case to replay.
    """
    started = time.monotonic()
    checks = _chosen(patterns)
    if listing:
        ui.console.print("\n".join(check.name for check in checks), soft_wrap=True)
        return Reply({"checks": [{"check": check.name, "rule": check.rule} for check in checks]})
    targets = available_targets(names, settings)
    card = Scorecard(_run(ui, checks, targets, jobs), [target.name for target in targets])
    _show_scores(ui, card)
    failures = _listed(ui, "Failed", [mark for mark in card.marks if mark.outcome.failed], out)
    unjudged = _listed(ui, "Unjudged", [mark for mark in card.marks if mark.outcome is Outcome.UNJUDGED], out)
    if failures:
        ui.console.print(f"The failed checks are saved under {out / 'conformance'}.", soft_wrap=True)

    data = card.to_json() | {
        "seconds": round(time.monotonic() - started, 2),
        "failures": failures,
        "unjudged": unjudged,
    }
    idle = [name for name, score in card.by_target().items() if not score.judged]
    if idle:
        data["error"] = f"{', '.join(idle)} judged nothing"
        ui.errors.print(f"error: {data['error']}")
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


def _run(ui: Ui, checks: Sequence[Check], targets: Sequence[Target], jobs: int) -> list[Mark]:
    # Each batch takes checks from all over the suite, so that the few large ones do not meet in one.
    count = -(-len(checks) // _BATCH)
    marks: list[Mark] = []
    columns = ("Checks", *Progress.get_default_columns()[1:2], MofNCompleteColumn())
    progress = Progress(*columns, console=ui.errors, transient=True, disable=not ui.errors.is_terminal)
    with JudgePool(min(jobs, count)) as pool, progress:
        bar = progress.add_task("", total=len(checks))
        for future in [pool.submit(mark_checks, checks[start::count], targets) for start in range(count)]:
            marks += future.result()
            progress.update(bar, completed=len(marks) // len(targets))
    order = {check.name: number for number, check in enumerate(checks)}
    return sorted(marks, key=lambda mark: order[mark.check])


def _show_scores(ui: Ui, card: Scorecard) -> None:
    def row(name: str, standing: str, scores: Mapping[str, Score]) -> list[str | Text]:
        return [name, standing, *(Text(str(score), "red" if score.failed else "") for score in scores.values())]

    rows = [row(rule, "pinned" if RULES[rule].pinned else "open", card.by_target([rule])) for rule in card.rules]
    rows += [row("Total", "pinned", card.by_standing(True)), row("Total", "open", card.by_standing(False))]
    ui.console.print(plain_table(["Rule", "Standing", *card.targets], [*rows, row("Total", "all", card.by_target())]))
    comparisons = sum(mark.comparisons for mark in card.marks)
    ui.console.print(f"Checks that agreed, of those judged. {comparisons:,} elements were compared.")


def _listed(ui: Ui, heading: str, marks: Sequence[Mark], out: Path) -> list[dict[str, Any]]:
    """Shows the first few, saves the evidence of all, and gives their records."""
    if marks:
        ui.console.print(f"\n{heading}:")
    for mark in marks[:_MARKS_SHOWN]:
        ui.console.print(f"  {mark.check} on {mark.target}: {mark.outcome}: {mark.detail}", soft_wrap=True)
    if len(marks) > _MARKS_SHOWN:
        ui.console.print(f"  and {len(marks) - _MARKS_SHOWN} more, which --json lists")
    records = []
    for mark in marks:
        record = {"check": mark.check, "rule": mark.rule, "target": mark.target, "kind": mark.outcome.value}
        if mark.evidence:
            folder = out / "conformance" / re.sub(r"[^\w.-]+", "_", f"{mark.target}-{mark.check}")
            write_case(folder, mark.evidence)
            record["folder"] = str(folder)
        records.append(record | {"cause": mark.detail})
    return records
