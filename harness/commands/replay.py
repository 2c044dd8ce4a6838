"""`samebits replay`"""

from __future__ import annotations

import os
from pathlib import Path

import click

from ...reports.store import FILE_NAME, read_store
from ..campaign.replaying import Replay, replay_cases
from ..errors import BadInput
from ..judge import Judge
from ..replies import Reply
from ..targets import TargetSettings
from ..targets.usage import require_used
from ..triage.findings import find_folders
from ..triage.known import KnownFaults
from .common import A_FINDING, Ui, jobs_option, known_option, out_option, subcommand, target_options
from .output.campaign import show_known
from .output.tables import plain_table, verdict_cell
from .sessions import open_results


@subcommand(example=f"{A_FINDING}samebits replay 1032f325\nsamebits replay .samebits/findings --targets c,qbe")
@click.argument("references", metavar="FINDING|FOLDER...", nargs=-1, required=True)
@target_options
@known_option
@jobs_option
@out_option
def command(
    ui: Ui,
    references: tuple[str, ...],
    names: tuple[str, ...],
    settings: TargetSettings,
    known: KnownFaults,
    jobs: int,
    out: Path,
) -> Reply:
    """Run findings again, to see whether they still fail.

    A finding is named by its id or its folder, and a folder of findings stands for them all. Each runs on its own
    target with the options that it was found with, but with today's CC and QBE. If it then agrees, it is fixed. A case
    of the corpus runs on every target, or if it is a NumPy program, on the one whose fault it shows.
    """
    # Replaying a case of the corpus leaves no folder of results behind.
    is_kept = os.access(out, os.W_OK) and any((out / name).exists() for name in (FILE_NAME, "findings"))
    with open_results(ui, out) if is_kept else read_store(out) as store, Judge() as judge:
        folders = {folder.resolve(): folder for reference in references for folder in find_folders(reference, out)}
        if not folders:
            raise BadInput(f"there is no finding in {', '.join(references)}")
        cases = [Replay.of(folder, names, settings, failing_only=True) for folder in folders.values()]
        require_used(settings, (target for case in cases for target in case.targets))
        options = {"references": references, "targets": names}
        reply, judgements = replay_cases(judge, store, known, cases, options, jobs)
    rows = [
        [case.name, name, verdict_cell(verdict), verdict.headline]
        for case, judgement in zip(cases, judgements, strict=True)
        for name, verdict in judgement.verdicts.items()
    ]
    ui.console.print(plain_table(["Case", "Target", "Now", "Detail"], rows))
    show_known(ui.console, reply.data)
    for kind in ("fixed", "regressed"):
        if changed := reply.data["changes"][kind]:
            ui.console.print(f"Now {kind}: {', '.join(changed)}.")
    ui.console.print(f"Still failing: {sum(bool(each.failures) for each in judgements)} of {len(cases)}.")
    return reply
