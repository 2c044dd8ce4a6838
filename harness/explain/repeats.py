"""Recognises a repeat of a known cause, without reducing it: by the same evidence that gave the cause its key."""

from __future__ import annotations

from collections.abc import Sequence

from ...generators import case_features
from ...generators.steering import runs_into
from ..judge import Judge
from ..targets.postc import PostcTarget
from .blame import TOOLCHAINS, Basis, find_rung, operation_key, pass_key, stage_of
from .isolation import missteps
from .ladder import FRONT_END, Rung
from .listed import listed_cause
from .messages import message_key
from .passes import LIBRARY_BUILD
from .records import Cause, Failure
from .shapes import untyped_features
from .workarounds import curing, needs_a_workaround


def repeated_cause(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """The known cause that a failure of postc repeats, if any. It has one input."""

    def based_on(*bases: Basis) -> list[Cause]:
        return [cause for cause in known if cause.basis in bases]

    if not failure.at_run_time:
        same = [cause for cause in based_on(Basis.MESSAGE) if cause.key == message_key(failure.ruling)]
        if same:
            stage = stage_of(find_rung(judge, failure, emitted=False), failure)
            return next((cause for cause in same if cause.stage == stage), None)
    by_workaround = {cause.key: cause for cause in based_on(Basis.WORKAROUND)}
    if name := curing(judge, failure, by_workaround):
        return by_workaround[name]
    candidates = based_on(Basis.STAGE, Basis.OPERATION, Basis.SHAPE)
    if not candidates or needs_a_workaround(judge, failure):
        return None
    rung = find_rung(judge, failure, emitted=False, thorough=any(cause.listed for cause in candidates))
    listed = [cause for cause in candidates if cause.listed and cause.stage == stage_of(rung, failure)]
    if cause := listed_cause(judge, failure, rung, listed):
        return cause
    candidates = [cause for cause in candidates if not cause.listed]
    if rung.stage == LIBRARY_BUILD:
        # The library goes through the same stages as a kernel, so any fault of theirs can show in it.
        return next(
            (cause for cause in candidates if cause.stage.startswith((FRONT_END, "pass ", LIBRARY_BUILD))), None
        )
    here = [cause for cause in candidates if cause.stage == stage_of(rung, failure)]
    if not failure.at_run_time:
        return _by_stage(rung, here)
    return _by_stage(rung, here) or _by_operation(judge, failure, rung, here) or _by_shape(failure, here)


def _by_stage(rung: Rung, causes: Sequence[Cause]) -> Cause | None:
    return next((cause for cause in causes if cause.basis == Basis.STAGE and cause.key == pass_key(rung)), None)


def _by_operation(judge: Judge, failure: Failure, rung: Rung, causes: Sequence[Cause]) -> Cause | None:
    by_key = {cause.key: cause for cause in causes if cause.basis == Basis.OPERATION}
    if not by_key or not isinstance(failure.target, PostcTarget):
        return None
    broken = next((cause.broken for cause in causes if cause.broken), ())
    wrong = missteps(judge, failure.target, rung.rows, {*by_key, *broken})
    is_c_compiler = any(cause.culprit == TOOLCHAINS["c"] for cause in by_key.values())
    return by_key.get(operation_key(wrong, broken, is_c_compiler) or "")


def _by_shape(failure: Failure, causes: Sequence[Cause]) -> Cause | None:
    """A kernel that fails in the same stage, and has what the reduced kernel of a cause needed.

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
