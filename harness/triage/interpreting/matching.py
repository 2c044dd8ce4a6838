"""Recognises a repeat of a known cause, without reducing it: by the same evidence that gave the cause its key."""

from __future__ import annotations

from collections.abc import Sequence

from ....generators import case_features
from ....generators.features.steering import runs_into
from ...judge import Judge
from ...targets.postc import PostcTarget
from ..messages import is_same_message, message_key
from ..records import Cause, Failure, Trace
from .blame import Basis, backend_stage, find_wrong_stage, find_wrong_stages, operation_key, pass_key, stage_of
from .isolation import EVERYTHING, WrongRows, wrong_ops_among, wrong_rows
from .listed import has_signs, is_told_by_operations, listed_cause
from .passes import LIBRARY_BUILD
from .shapes import untyped_features
from .stages import FRONT_END, WrongStage
from .workarounds import curing, needs_a_workaround


def match_all(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Trace:
    """Finds the known workaround that cures all inputs at once, if any, which saves a compilation for each."""
    cause = _by_workaround(judge, failure, _as_severe(failure, known))
    return Trace([cause] if cause else [])


def match_each(judge: Judge, failures: Sequence[Failure], known: Sequence[Cause]) -> list[Cause | None]:
    """For each input on which one kernel fails on a backend of postc, the known cause that it repeats, if any."""
    known = _as_severe(failures[0], known)
    causes = [_by_message(judge, each, known) or _by_workaround(judge, each, known) for each in failures]
    candidates = [cause for cause in known if cause.basis in (Basis.STAGE, Basis.OPERATION, Basis.SHAPE)]
    left = [n for n, cause in enumerate(causes) if candidates and not cause]
    if not (left := [n for n in left if not needs_a_workaround(judge, failures[n])]):
        return causes
    first = failures[left[0]]
    thorough = first.is_in_a_users_file or any(cause.listed for cause in candidates)
    locations = find_wrong_stages(judge, [failures[n] for n in left], emitted=False, thorough=thorough)
    stages = {stage_of(located, first) for located in locations}
    wrong: WrongRows | None = {}
    on_the_backend = [cause for cause in candidates if cause.stage in stages and is_told_by_operations(cause)]
    if isinstance(first.target, PostcTarget) and any(c.listed or c.basis == Basis.OPERATION for c in on_the_backend):
        wrong = wrong_rows(judge, first.target, (located.rows for located in locations))
    for n, located in zip(left, locations, strict=True):
        causes[n] = _by_evidence(failures[n], located, wrong, candidates)
    return causes


def _as_severe(failure: Failure, known: Sequence[Cause]) -> list[Cause]:
    """Leaves out causes seen only to flip a zero's sign if this is worse. The cure by a listed workaround is proof."""
    return [
        cause
        for cause in known
        if failure.verdict.only_zero_sign
        or not cause.only_zero_sign
        or (cause.listed and cause.basis == Basis.WORKAROUND)
    ]


def _by_message(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    key = None if failure.at_run_time else message_key(failure.verdict)
    same = [cause for cause in known if cause.basis == Basis.MESSAGE and key and is_same_message(cause.key, key)]
    if not (same := [cause for cause in same if not cause.listed or has_signs(failure, cause)]):
        return None
    stage = stage_of(find_wrong_stage(judge, failure, emitted=False), failure)
    return next((cause for cause in same if cause.stage == stage), None)


def _by_workaround(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """Variants share a finding, but a listed fault excuses only the drivers or toolchains that its entry names."""
    cures = [cause for cause in known if cause.basis == Basis.WORKAROUND]
    by_name = {cause.key: cause for cause in cures if not cause.listed}
    by_name |= {cause.key: cause for cause in cures if cause.listed and cause.stage == backend_stage(failure.target)}
    return by_name.get(curing(judge, failure, by_name) or "")


def _by_evidence(
    failure: Failure, located: WrongStage, wrong: WrongRows | None, causes: Sequence[Cause]
) -> Cause | None:
    here = [cause for cause in causes if cause.stage == stage_of(located, failure)]
    if cause := listed_cause(failure, located, wrong, [cause for cause in here if cause.listed]):
        return cause
    if located.stage == LIBRARY_BUILD:
        # The library goes through the same stages as a kernel, so any fault of theirs can show in it.
        stages = (FRONT_END, "pass ", LIBRARY_BUILD)
        return next((cause for cause in causes if cause.stage.startswith(stages) and not cause.listed), None)
    here = [cause for cause in here if not cause.listed]
    if not failure.at_run_time:
        return _by_stage(located, here)
    return _by_stage(located, here) or _by_operation(located, wrong, here) or _by_shape(failure, here)


def _by_stage(located: WrongStage, causes: Sequence[Cause]) -> Cause | None:
    return next((cause for cause in causes if cause.basis == Basis.STAGE and cause.key == pass_key(located)), None)


def _by_operation(located: WrongStage, wrong: WrongRows | None, causes: Sequence[Cause]) -> Cause | None:
    by_key = {cause.key: cause for cause in causes if cause.basis == Basis.OPERATION}
    broken = next((cause.broken for cause in causes if cause.broken), ())
    found = [each for each in wrong_ops_among(located.rows, wrong) if each.family in (*by_key, *broken, EVERYTHING)]
    return by_key.get(operation_key(found, broken, [cause.culprit for cause in by_key.values()]) or "")


def _by_shape(failure: Failure, causes: Sequence[Cause]) -> Cause | None:
    """Returns the cause, among those of the failure's stage, whose reduced kernel's features this kernel has.

    One routine of the front end serves unlike constructs, so there the stage is enough, as it is for a pass.
    """
    case = failure.task.case
    if case is None or not causes:
        return None
    typed, untyped = case_features(case), untyped_features(case)
    for cause in causes:
        if cause.basis == Basis.STAGE:
            continue
        if runs_into(typed, cause.avoid) or (cause.basis == Basis.SHAPE and untyped.issuperset(cause.key.split())):
            return cause
    return next((cause for cause in causes if (cause.stage, cause.basis) == (FRONT_END, Basis.SHAPE)), None)
