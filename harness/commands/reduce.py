"""`samebits reduce`"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ...oracles.nesting import deep_recursion
from ...reports.findings import Finding, folder_of
from ..campaign.reducing import Subject, drop_unreduced, reduce_subject
from ..judge import Judge
from ..replies import Reply, exit_status
from ..results import finding_json, prepare_out
from ..targets import TargetSettings
from ..targets.usage import require_used
from ..triage.findings import Discovery
from .common import Ui, out_option, subcommand, target_options
from .output.tables import show_finding


@subcommand(
    example="samebits reduce examples/negative_zero.py --targets qbe --no-workarounds\nsamebits reduce 1032f325"
)
@click.argument("reference", metavar="FILE.py[::NAME]|FINDING")
@target_options
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True, help="The seed of a file's inputs.")
@click.option(
    "--seconds", type=click.FloatRange(min=0), default=120, show_default=True, help="The time limit for one reduction."
)
@out_option
@deep_recursion()
def command(
    ui: Ui, reference: str, names: tuple[str, ...], settings: TargetSettings, seed: int, seconds: float, out: Path
) -> Reply:
    """Make a failure as small as it can be, and say whose fault it is.

    Every public function of a file or package is run as `check` runs it, and the file is left as it is. A finding
    is named by its id or its folder. Each root cause is written to OUT/findings.
    """
    with Judge() as judge:
        subject = Subject.of(judge, reference, names, settings, seed, out)
        require_used(settings, subject.targets)
        prepare_out(out)
        findings = [_show(ui, *each, out) for each in reduce_subject(judge, subject, seconds, out)]
    if not findings:
        ui.console.print(f"Nothing to reduce: {reference} does not fail.")
    elif all(new["reduced"] for new in findings) and (old := drop_unreduced(subject, out)):
        ui.console.print(f"It takes the place of {old}.")
    return Reply({"findings": findings}, exit_status(findings))


def _show(ui: Ui, finding: Finding, discovery: Discovery, out: Path) -> dict[str, Any]:
    """Shows a finding, and returns its JSON."""
    folder = folder_of(out, finding.id)
    show_finding(ui.console, finding, folder)
    facts = {"Culprit": finding.culprit, "First difference": finding.first_difference, "Meaning": finding.meaning}
    for heading, text in facts.items():
        if text:
            ui.console.print(f"    {heading}: {text}")
    details = {"source": finding.source, "first_difference": finding.first_difference, "meaning": finding.meaning}
    return finding_json(finding, folder) | details | {"tests": discovery.tests, "seconds": round(discovery.seconds, 2)}
