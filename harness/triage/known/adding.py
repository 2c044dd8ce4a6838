"""From findings, and from failed conformance checks, to known faults."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ....generators.conformance import RULES
from ....oracles import casefile
from ....reports.findings import Finding, Language
from ...errors import BadInput, Unavailable
from ...judge import Judge
from ...judge.availability import require_with
from ...judge.ordinary.verdicts import FunctionTask
from ...judge.tasks import Task
from ...targets import TargetSettings
from ...targets.postc import PostcTarget
from ..findings import read_folder, recorded_targets
from ..interpreting.listed import basics_of, is_told_by_operations
from ..records import AnyFailure, Cause
from ..steps import judge_alone, resolve
from .records import KnownFault
from .standings import cause_on

_OF_THE_HOST = ("samebits", "python", "numpy", "system", "cpu")
_NOT_OF_RECOGNITION = ("id", "summary", "avoid", "listed", "new_basics")
_REDUCTION_SECONDS = 60.0


def with_folder(judge: Judge, listed: Mapping[str, KnownFault], folder: Path) -> KnownFault | None:
    """The entry, new or already `listed`, that stands for the failure in `folder`. None if that no longer fails."""
    finding, task = read_folder(folder)
    if finding is None:
        return _with_check(listed, casefile.read_case(folder).notes if isinstance(task, Task) else {}, folder)
    if finding.recognition or finding.flaky:
        new = _of_finding(finding, *casefile.read_texts(folder))
    elif not (new := _reduced(judge, finding, task, list(listed.values()))):
        return None
    old = listed.get(new.id)
    if old is None or old is new:
        return old or _with_failed_basics(judge, new, finding)
    if old.kernel and ((old.case, old.kernel) == (new.case, new.kernel) or _shows(judge, old, finding)):
        return _also_on(old, new.targets)
    # The entry's own reproducer would leave this form of the fault unlisted.
    kept = {"reason": old.reason, "link": old.link, "checks": old.checks, "symptoms": old.symptoms}
    return _also_on(replace(_with_failed_basics(judge, new, finding), **kept), old.targets)


def _with_failed_basics(judge: Judge, fault: KnownFault, finding: Finding) -> KnownFault:
    """Returns the fault with the basic checks that its tool fails today, so that a later fault is not taken for it."""
    if not is_told_by_operations(fault.as_cause()) or not (task := fault.task()):
        return fault
    try:
        failure = _failure(judge, finding, task)
    except (BadInput, Unavailable):
        return fault
    if not failure.verdict.outcome.failed or not isinstance(failure.target, PostcTarget):
        return fault
    recognition = json.loads(fault.recognition) | {"failed_basics": basics_of(judge, failure.target)}
    return replace(fault, recognition=_one_line(recognition))


def _also_on(fault: KnownFault, targets: Sequence[str]) -> KnownFault:
    return replace(fault, targets=(*fault.targets, *(name for name in targets if not fault.concerns(name))))


def _of_finding(finding: Finding, kernel: str, case: str) -> KnownFault:
    try:
        avoid = Cause.from_json(finding.recognition).avoid if finding.recognition else frozenset()
    except (ValueError, LookupError, TypeError) as error:
        raise BadInput(f"the finding {finding.id} has a cause that cannot be read: {error}") from None
    recognition = {key: value for key, value in finding.recognition.items() if key not in _NOT_OF_RECOGNITION}
    first = finding.differences[0] if finding.differences else None
    if finding.language is Language.POST:
        case = casefile.dumps(replace(casefile.loads(case, kernel), got=()))
    return KnownFault(
        finding.id,
        finding.cause,
        tuple(dict.fromkeys([finding.target, *finding.targets])),
        cause=finding.cause,
        kind=finding.kind,
        seen=f"expected {first['Expected']}, got {first['Got']}" if first else finding.detail.partition("\n")[0],
        versions="; ".join(f"{tool}: {text}" for tool, text in finding.versions.items() if tool not in _OF_THE_HOST),
        flaky=finding.flaky,
        avoid=avoid,
        settings={name: value for name, value in finding.settings.items() if value},
        kernel=kernel,
        case=_one_line(json.loads(case)),
        recognition=_one_line(recognition) if recognition else "",
    )


def _one_line(record: Mapping[str, Any]) -> str:
    return json.dumps(record, separators=(",", ":"))


def _failure(judge: Judge, finding: Finding, task: Task | FunctionTask) -> AnyFailure:
    (target,) = recorded_targets(finding, (), TargetSettings())
    require_with(judge, [target])
    return judge_alone(judge, task, target)


def _shows(judge: Judge, fault: KnownFault, finding: Finding) -> bool:
    """Whether the fault's reproducer fails where the finding did. If that cannot be tried, it is taken to."""
    task = fault.task()
    assert task is not None
    try:
        verdict = _failure(judge, finding, task).verdict
    except (BadInput, Unavailable):
        return True
    return not verdict.passes


def _reduced(
    judge: Judge, finding: Finding, task: Task | FunctionTask, listed: Sequence[KnownFault]
) -> KnownFault | None:
    """Finds the cause of an unreduced finding, so that repeats can be recognised. None if it no longer fails."""
    failure = _failure(judge, finding, task)
    if not failure.verdict.outcome.judged:
        raise Unavailable(
            f"{finding.id} is not reduced, and {finding.target} did not judge it: {failure.verdict.headline}"
        )
    if not failure.verdict.fails:
        return None
    faults = {fault.id: fault for fault in listed if fault.concerns(finding.target)}
    causes = [cause_on(failure.target, fault) for fault in faults.values()]
    if isinstance(found := resolve(judge, failure, causes, _REDUCTION_SECONDS), Cause):
        return faults[found.id]
    bundle = found.bundle
    return _of_finding(bundle.finding, bundle.files["kernel.py"], bundle.files["case.json"])


def _with_check(listed: Mapping[str, KnownFault], notes: Mapping[str, Any], folder: Path) -> KnownFault:
    """Returns the entry that lists a failed conformance check. A target's checks of one rule share an entry."""
    check, target, settings = notes.get("check"), notes.get("target"), notes.get("settings")
    if not (isinstance(check, str) and isinstance(target, str) and isinstance(settings, dict)):
        raise BadInput(f"{folder} is neither a finding nor a check that `samebits conform` saved")
    if covering := [fault for fault in listed.values() if fault.concerns(target) and fault.covers(check)]:
        return _with_symptoms(covering[0], check, notes) if check in covering[0].symptoms else covering[0]
    rule = check.partition("/")[0]
    reason = f"breaks the rule {rule}" + (f": {RULES[rule].covers}" if rule in RULES else "")
    settings = {name: value for name, value in settings.items() if value}
    new = KnownFault(f"{target}/{rule}", reason, (target,), seen=str(notes.get("failure", "")), settings=settings)
    fault = listed.get(new.id, new)
    return _with_symptoms(replace(fault, checks=(*fault.checks, check)), check, notes)


def _with_symptoms(fault: KnownFault, check: str, notes: Mapping[str, Any]) -> KnownFault:
    symptoms = tuple(dict.fromkeys([*fault.symptoms.get(check, ()), *map(str, notes.get("symptoms", ()))]))
    return replace(fault, symptoms={**fault.symptoms, check: symptoms}) if symptoms else fault
