"""`samebits replay`"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click

from ...reports.findings import Finding
from ..campaign import summary
from ..campaign.tally import Tally
from ..display import finding_json, plain_table, ruling_cell
from ..errors import BadInput
from ..findings import find_folders, read_folder, recorded_targets
from ..judge import Judge
from ..outcomes import Judgement
from ..targets import Target, TargetSettings
from ..tasks import Task
from ..tools.availability import require_with
from .common import Reply, Ui, chosen_targets, out_option, subcommand, target_options


@dataclass(frozen=True, slots=True)
class _Entry:
    folder: Path
    finding: Finding | None
    task: Task
    targets: tuple[Target, ...]

    @property
    def name(self) -> str:
        return self.finding.id if self.finding else self.folder.resolve().name


@subcommand(example="samebits replay 3fa9c1d2\nsamebits replay .samebits/findings --targets c,qbe")
@click.argument("references", metavar="FINDING|FOLDER...", nargs=-1, required=True)
@target_options
@out_option
def command(ui: Ui, references: tuple[str, ...], names: tuple[str, ...], settings: TargetSettings, out: Path) -> Reply:
    """Run findings again, to see whether they still fail.

    A finding is named by its id or its folder, and a folder of findings stands for them all. Each runs on its own
    target with the options that it was found with, but with today's CC and QBE. A case of the corpus runs on every
    target.
    """
    started = time.monotonic()
    entries = [_entry(folder, names, settings) for folder in _folders(references, out)]
    targets = list(dict.fromkeys(target for entry in entries for target in entry.targets))
    tally = Tally()
    with Judge() as judge:
        require_with(judge, targets)
        # One at a time, as a finding is a claim about its kernel alone.
        judgements = [judge.judge([entry.task], entry.targets)[0] for entry in entries]
        tally.seconds.update(judge.clock.take())
    for judgement in judgements:
        tally.count(judgement)

    pairs = list(zip(entries, judgements, strict=True))
    rows = [
        [entry.name, name, ruling_cell(ruling), ruling.headline]
        for entry, judgement in pairs
        for name, ruling in judgement.rulings.items()
    ]
    ui.console.print(plain_table(["Case", "Target", "Now", "Detail"], rows))
    failing = [_still_failing(entry, judgement) for entry, judgement in pairs if judgement.failures]
    ui.console.print(f"Still failing: {len(failing)} of {len(entries)}.")

    asked = list(dict.fromkeys(target.name for target in targets))
    data = summary.tally_json(tally, asked, None, time.monotonic() - started) | {"findings": failing}
    # A finding that was not really run is not known to be fixed.
    unrun = [entry.name for entry, judgement in pairs if not _was_judged(judgement)]
    error = f"no target judged {', '.join(unrun)}" if unrun else summary.idle_targets(tally, asked)
    if error:
        ui.errors.print(f"error: {error}", soft_wrap=True)
        data["error"] = error
    return Reply(data, summary.exit_status(bool(failing), error))


def _folders(references: tuple[str, ...], out: Path) -> list[Path]:
    folders = {folder.resolve(): folder for reference in references for folder in find_folders(reference, out)}
    if not folders:
        raise BadInput(f"there is no finding in {', '.join(references)}")
    return list(folders.values())


def _entry(folder: Path, names: tuple[str, ...], settings: TargetSettings) -> _Entry:
    finding, task = read_folder(folder)
    targets = recorded_targets(finding, names, settings) if finding else chosen_targets(names, settings)
    return _Entry(folder, finding, task, targets)


def _was_judged(judgement: Judgement) -> bool:
    return any(ruling.outcome.judged for ruling in judgement.rulings.values())


def _still_failing(entry: _Entry, judgement: Judgement) -> dict[str, Any]:
    name, ruling = next(iter(judgement.failures.items()))
    finding = entry.finding or Finding(entry.name, name, ruling.outcome.value, ruling.headline)
    now = replace(finding, target=name, kind=ruling.outcome.value, targets=list(judgement.failures))
    return finding_json(now, entry.folder)
