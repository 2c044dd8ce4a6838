"""`samebits promote`"""

from __future__ import annotations

import os
import re
from pathlib import Path

import click

from ... import corpus
from ...reports.findings import RECORD
from ..conformance.regressions import write_regression
from ..errors import BadInput
from ..judge.tasks import Task
from ..replies import Reply
from ..triage.findings import one_folder, read_folder
from .common import A_FINDING, Ui, out_option, subcommand


@subcommand(example=f"{A_FINDING}samebits promote 1032f325 --name zero_plus_zero")
@click.argument("reference", metavar="FINDING")
@click.option("--name", help="The name of the case's folder.  [default: TARGET_KIND_ID]")
@click.option(
    "--into",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="FOLDER",
    help="The folder of cases.  [default: corpus/regressions in the checkout]",
)
@out_option
def command(ui: Ui, reference: str, name: str | None, into: Path | None, out: Path) -> Reply:
    """Turn a finding into a regression case, with the results that the oracle gives."""
    finding, task = read_folder(found := one_folder(reference, out))
    if finding is None:
        raise BadInput(f"{found} has no {RECORD}, so it is not a finding")
    if not isinstance(task, Task):
        raise BadInput(
            f"{finding.id} is ordinary Python, and a regression case is POST Python, which is never executed. "
            f"Keep it with `samebits known add {finding.id}`, or give its kernel.py to `assert_same_bits` in a test"
        )
    name = name or re.sub(r"\W", "_", f"{finding.target}_{finding.kind}_{finding.id}")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput(f"{name!r} will not do as a name: use letters, digits, '_', '-' and '.'")
    if into is None and not (corpus.ROOT.parent / "pyproject.toml").exists():
        raise BadInput("this samebits is not a checkout, so say with --into where the case should go")
    folder = (into or corpus.ROOT / "regressions") / name
    if folder.exists():
        raise BadInput(f"{folder} is there already: choose another --name")
    write_regression(folder, finding, task)
    ui.console.print(f"Wrote {folder}. `samebits replay` on that folder runs it on every target.")
    return Reply({"id": finding.id, "folder": os.fspath(folder)})
