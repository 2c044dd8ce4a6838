"""Reads a stored `kernel.py` and `case.json` as a task of the language that they are in. Reading runs nothing."""

from __future__ import annotations

import json
from dataclasses import dataclass, field, replace

from ...oracles import casefile
from ...oracles.errors import CaseError
from ...oracles.ordinary.standalone import KERNEL
from ...oracles.ordinary.subjects import Source, Subject
from ...reports.decoding import RecordError, decode
from ...reports.findings import Language
from ..judge.ordinary.verdicts import FunctionTask
from ..judge.tasks import Task
from ..languages import imports_post, language_of_case
from ..userfunctions import INPUTS


@dataclass(frozen=True, slots=True)
class _FunctionCase:
    roots: tuple[str, ...] = ()
    private: bool = True
    notes: dict[str, str] = field(default_factory=dict)


def function_case(roots: tuple[str, ...] = (), private: bool = True) -> str:
    """Returns the `case.json` of a `kernel.py` that is ordinary Python, with `kernel` and `inputs()`.

    `roots` are the folders that it imports from. It is `private` if it may hold values of a user's.
    """
    record = {"format": casefile.FORMAT, "language": Language.NUMPY, "roots": roots, "private": private}
    return json.dumps(record, indent=2) + "\n"


def stored_task(source: str, case: str, failing_only: bool = False) -> Task | FunctionTask:
    """Returns a finding's task, for today's oracle to judge. Raises CaseError or KernelError.

    `failing_only` drops the other inputs, which could agree while the one that failed goes unjudged.
    """
    if language_of_case(case) is Language.NUMPY:
        return _function_task(source, case)
    stored = casefile.loads(case, source)
    task = replace(Task.of_stored(stored), expected=None)
    failing = [index for index, results in enumerate(stored.expected) if results]
    return task.on_inputs(failing) if failing_only and task.case and failing else task


def noted_target(case: str) -> str:
    """Returns the target whose fault a NumPy program of the corpus shows, or "" for any other case."""
    return _decoded(case).notes.get("target", "") if language_of_case(case) is Language.NUMPY else ""


def _decoded(case: str) -> _FunctionCase:
    try:
        return decode(json.loads(case), _FunctionCase, "case.json", casefile.FORMAT)
    except RecordError as error:
        raise CaseError(str(error)) from None


def _function_task(text: str, case: str) -> FunctionTask:
    if imports_post(text):
        raise CaseError("case.json says that kernel.py is ordinary Python, but it imports POST Python's modules")
    stored = _decoded(case)
    source = Source.of_text(text, stored.roots)
    return FunctionTask(Subject(source, KERNEL), (), 0, maker=Subject(source, INPUTS), private=stored.private)
