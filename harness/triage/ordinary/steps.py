"""The steps of triage for ordinary Python. `known` has only this language's causes, and a task has its calls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ....oracles.ordinary.literals import Unwritable, inputs_source
from ....reports.findings import Finding, Language
from ...judge import Judge
from ...setup.versions import host_versions
from ..findings import Discovery, FindingBundle
from ..records import Cause, FunctionFailure, Trace, black_box_stage, cause_id
from ..stored import function_case


def trace(judge: Judge, failure: FunctionFailure, known: Sequence[Cause]) -> Trace[FunctionFailure]:
    """Returns the known causes of the failing inputs, and the failure on those that none accounts for."""
    by_id = {cause.id: cause for cause in known}
    inputs = [(each, by_id.get(_id_of(each))) for each in failure.by_input()]
    rest = [each.verdict for each, cause in inputs if cause is None]
    left = replace(failure, verdict=replace(rest[0], others=tuple(rest[1:]))) if rest else None
    return Trace(list(dict.fromkeys(cause for _, cause in inputs if cause)), left)


def discover(judge: Judge, failure: FunctionFailure, known: Sequence[Cause], seconds: float, origin: str) -> Discovery:
    """Explains the part of a failure that `known` does not account for. `seconds` bounds a reduction."""
    failure = trace(judge, failure, known).rest or failure
    bundle = unreduced_bundle(failure, origin)
    finding, stage = bundle.finding, black_box_stage(failure.target)
    cause = Cause(finding.id, finding.cause, finding.culprit, stage=stage, basis="function", language=Language.NUMPY)
    return Discovery(cause, replace(bundle, finding=replace(finding, recognition=cause.to_json())))


def unreduced_bundle(failure: FunctionFailure, origin: str) -> FindingBundle:
    """Returns a finding of the failure as it is. It runs nothing, since it is for when there is no time left."""
    task, verdict, name = failure.task, failure.verdict, failure.target.name
    source = task.subject.source
    text = (
        source.text
        or f"import importlib\n\nimport numpy as np\n\nmodule = importlib.import_module({source.module!r})\n"
    )
    text += f"kernel = {'module.' * (source.text is None)}{task.subject.name}\n"
    try:
        inputs = inputs_source(failure.call)
    except Unwritable as error:
        inputs = f"def inputs():\n    raise ValueError({f'the arguments were not kept: {error}'!r})\n"
    finding = Finding(
        id=_id_of(failure),
        target=name,
        kind=verdict.outcome.value,
        cause=f"{task.subject.name}: {verdict.headline}",
        targets=[name],
        reduced=False,
        origin=origin,
        source=text,
        detail=verdict.detail,
        settings=failure.target.settings(),
        versions=host_versions(),
        language=Language.NUMPY,
        ulps=verdict.rounding.ulps if verdict.rounding else None,
        private=task.private,
    )
    files = {"kernel.py": f"{text}\n\n{inputs}", "case.json": function_case(source.roots, task.private)}
    return FindingBundle(finding, files)


def _id_of(failure: FunctionFailure) -> str:
    subject = failure.task.subject
    return cause_id(failure.target.name, failure.verdict.outcome, subject.source.module, subject.name)
