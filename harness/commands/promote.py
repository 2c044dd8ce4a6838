"""`samebits promote`"""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path

import click

from ... import corpus
from ...oracles import casefile
from ...reports.findings import Finding
from ..errors import BadInput, Unavailable
from ..judge import Limits
from ..judge.expectations import Expectations
from ..judge.tasks import Task
from ..replies import Reply
from ..triage.findings import load_finding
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
    finding, task, _ = load_finding(reference, out)
    name = name or re.sub(r"\W", "_", f"{finding.target}_{finding.kind}_{finding.id}")
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise BadInput(f"{name!r} will not do as a name: use letters, digits, '_', '-' and '.'")
    if into is None and not (corpus.ROOT.parent / "pyproject.toml").exists():
        raise BadInput("this samebits is not a checkout, so say with --into where the case should go")
    folder = (into or corpus.ROOT / "regressions") / name
    if folder.exists():
        raise BadInput(f"{folder} is there already: choose another --name")
    _write_whole(folder, _regression(finding, task))
    ui.console.print(f"Wrote {folder}. `samebits replay` on that folder runs it on every target.")
    return Reply({"id": finding.id, "folder": os.fspath(folder)})


def _write_whole(folder: Path, case: casefile.StoredCase) -> None:
    """Writes the case atomically. Half a case would break every replay of its parent folder, and take its name."""
    arriving = folder.with_name(f".{os.getpid()}.new")
    try:
        casefile.write_case(arriving, case)
        arriving.rename(folder)
    except OSError as error:
        raise Unavailable(f"cannot write {folder}: {error.strerror or error}. No part of it was kept") from None
    finally:
        shutil.rmtree(arriving, ignore_errors=True)


def _regression(finding: Finding, task: Task) -> casefile.StoredCase:
    notes = {"about": finding.cause, "finding": finding.id, "target": finding.target}
    if finding.rule:
        # The key `rule` is for the rules of the conformance suite.
        notes |= {"breaks": finding.rule, "standing": finding.standing, "kind": finding.kind}
        notes |= {"versions": "; ".join(f"{tool}: {version}" for tool, version in finding.versions.items())}
    case, source = task.case, str(task.source)
    if case is None:
        return casefile.StoredCase(source, "kernel", (), (), notes=notes | {"refusal": task.refusal})
    # Only portable math gives the same bits on every machine. In the other mode, the oracle is asked on the day.
    expectation = Expectations(Limits().oracle_steps).of(task, ["portable"], coverage=False)["portable"]
    if expectation.problem:
        raise BadInput(f"finding {finding.id} cannot be a regression case, as {expectation.problem}")
    expected = tuple(verdict.results if verdict.judged else None for verdict in expectation.verdicts)
    math = "portable" if expectation.uses_math else None
    return casefile.StoredCase(source, case.entry, case.inputs, expected, math, notes=notes)
