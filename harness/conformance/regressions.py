"""Makes a regression case of a finding."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from ...oracles import casefile
from ...reports.findings import Finding
from ..errors import BadInput, Unavailable
from ..judge import Limits
from ..judge.expectations import Expectations
from ..judge.tasks import Task


def write_regression(folder: Path, finding: Finding, task: Task) -> None:
    """Writes the case atomically. Half a case would break every replay of its parent folder, and take its name."""
    case, arriving = _regression(finding, task), folder.with_name(f".{os.getpid()}.new")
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
    # Only portable math gives the same bits on every machine. In the other mode, the oracle is asked at each run.
    expectation = Expectations(Limits().oracle_steps).of(task, ["portable"], coverage=False)["portable"]
    if expectation.problem:
        raise BadInput(f"finding {finding.id} cannot be a regression case, as {expectation.problem}")
    expected = tuple(verdict.results if verdict.judged else None for verdict in expectation.verdicts)
    math = "portable" if expectation.uses_math else None
    return casefile.StoredCase(source, case.entry, case.inputs, expected, math, notes=notes)
