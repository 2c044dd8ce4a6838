"""Decides whether a listed fault of postc or its tools accounts for a failure.

A mistake here passes a broken compiler. So it is not enough that the fault is there: nothing else may be wrong.
"""

from __future__ import annotations

from collections.abc import Sequence

from ...generators.steering import runs_into
from ..judge import Judge
from ..targets import Target
from ..targets.postc import PostcTarget
from .basics import BY_NAME, TYPED, failed_basics
from .blame import Basis, pass_key
from .instances import Instance
from .isolation import WrongRows, missteps_among
from .ladder import BACKEND, Rung
from .records import Cause, Failure
from .shapes import untyped_features


def listed_cause(failure: Failure, rung: Rung, wrong: WrongRows | None, causes: Sequence[Cause]) -> Cause | None:
    """`failure` has one input, and `causes` are the listed ones of the first stage that is wrong."""
    if not causes or rung.goes_wrong_again:
        return None
    if rung.stage == BACKEND and failure.at_run_time:
        return _in_the_backend(failure, rung, wrong, causes)
    if key := pass_key(rung):
        by_key = {cause.key: cause for cause in causes}
        return by_key[key] if by_key.keys() >= {key, *rung.families} else None
    return _by_signs(failure, [cause for cause in causes if cause.basis == Basis.SHAPE or not cause.key])


def _in_the_backend(failure: Failure, rung: Rung, wrong: WrongRows | None, causes: Sequence[Cause]) -> Cause | None:
    """Every operation that goes wrong alone must be a listed one."""
    by_operation = [cause for cause in causes if cause.basis == Basis.OPERATION]
    by_name = {name: cause for cause in by_operation for name in cause.broken}
    by_name |= {cause.key: cause for cause in by_operation}
    # A compiler that takes liberties with floats, as under -ffast-math, can get any float operation wrong.
    lax = next((cause for name, cause in by_name.items() if name in BY_NAME and BY_NAME[name].complaint), None)
    rows = {instance: seen for instance, seen in rung.rows.items() if not (lax and _is_on_floats(instance))}
    if met := [by_name.get(misstep.family) for misstep in missteps_among(rows, wrong)]:
        return met[0] if all(met) else None
    if lax and len(rows) < len(rung.rows):
        return lax
    # A broad fault also shows in code that the emitter adds, which is no operation of the IR.
    broad = (cause for cause in by_operation if cause.broken and cause is not lax)
    return next(broad, None) or _by_signs(failure, [cause for cause in causes if cause.basis == Basis.SHAPE])


def _is_on_floats(instance: Instance) -> bool:
    return any(type_.is_float for type_ in (*instance.params, instance.result))


def _by_signs(failure: Failure, causes: Sequence[Cause]) -> Cause | None:
    return next((cause for cause in causes if has_signs(failure, cause)), None)


def has_signs(failure: Failure, cause: Cause) -> bool:
    """One stage, or one error message, can stand for many faults. Only the kernel's constructs tell those apart."""
    case = failure.task.case
    return not cause.signs or runs_into(untyped_features(case) if case else frozenset(), cause.signs)


def is_told_by_operations(cause: Cause) -> bool:
    """Whether it is a fault of an emitter or a tool that is recognised by running operations alone."""
    return cause.stage.endswith(f" {BACKEND}") and cause.basis in (Basis.OPERATION, Basis.SHAPE)


def basics_of(judge: Judge, target: PostcTarget) -> tuple[str, ...]:
    """The basic checks that a target fails with its workarounds on."""
    return failed_basics(judge, target.with_options(workarounds_off=frozenset()))


def unexpected_basics(judge: Judge, target: Target, listed: Sequence[Cause]) -> tuple[str, ...]:
    """The basic checks that a target fails now, and did not when any of its faults was listed."""
    causes = [cause for cause in listed if is_told_by_operations(cause) and cause.stage == f"{target.name} {BACKEND}"]
    expected = {name for cause in causes for name in _expected_to_fail(cause)}
    if not causes or expected >= TYPED.keys() or not isinstance(target, PostcTarget):
        return ()
    return tuple(name for name in basics_of(judge, target) if name not in expected)


def _expected_to_fail(cause: Cause) -> Sequence[str]:
    """An entry that was listed where its fault did not show has no record of them, and so expects any."""
    if cause.failed_basics is not None:
        return cause.failed_basics
    return [name for name, (basic, _) in TYPED.items() if basic.name in cause.broken or not cause.broken]
