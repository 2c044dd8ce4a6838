"""Decides whether a listed fault of postc or its tools accounts for a failure.

A mistake here passes a broken compiler. So it is not enough that the fault is there: nothing else may be wrong.
"""

from __future__ import annotations

from collections.abc import Sequence

from ....generators.features.steering import runs_into
from ...judge import Judge
from ...targets import Target
from ...targets.outcomes import Outcome
from ...targets.postc import PostcTarget
from ..records import Cause, Failure
from ..running import run_alone
from .basics import ARRAY_LOOPS, TYPED, basic_task, failed_basics, reach_any_code, shows_liberties
from .blame import Basis, find_wrong_stage, pass_key
from .instances import Instance
from .isolation import WrongRows, wrong_ops_among
from .shapes import UFUNC, untyped_features
from .stages import BACKEND, WRONG_ANSWER, WrongStage


def listed_cause(
    failure: Failure, located: WrongStage, wrong: WrongRows | None, causes: Sequence[Cause]
) -> Cause | None:
    """Returns the listed cause of a failure on one input, or None. `causes` are those of the first wrong stage."""
    if not causes or located.goes_wrong_again:
        return None
    if located.symptom == WRONG_ANSWER and failure.verdict.outcome in (Outcome.CRASH, Outcome.HANG):
        return None  # that stage's code ends, so something else stops it
    if located.stage == BACKEND and failure.at_run_time:
        return _in_the_backend(failure, located, wrong, causes)
    if key := pass_key(located):
        by_key = {cause.key: cause for cause in causes}
        return by_key[key] if by_key.keys() >= {key, *located.families} else None
    return _by_signs(failure, [cause for cause in causes if cause.basis == Basis.SHAPE or not cause.key])


def _in_the_backend(
    failure: Failure, located: WrongStage, wrong: WrongRows | None, causes: Sequence[Cause]
) -> Cause | None:
    """Returns the listed cause of a backend's failure, or None. Every operation that is wrong alone must be listed."""
    by_operation = [cause for cause in causes if cause.basis == Basis.OPERATION]
    by_name = {name: cause for cause in by_operation for name in cause.broken}
    by_name |= {cause.key: cause for cause in by_operation}
    # A compiler that relaxes float semantics, as under -ffast-math, can get any float operation wrong.
    lax = next((cause for cause in by_operation if shows_liberties([*cause.broken, cause.key])), None)
    rows = {instance: seen for instance, seen in located.rows.items() if not (lax and _is_on_floats(instance))}
    if met := [by_name.get(wrong_op.family) for wrong_op in wrong_ops_among(rows, wrong)]:
        return met[0] if all(met) else None
    if lax and len(rows) < len(located.rows):
        return lax
    broad = (cause for cause in by_operation if cause.broken and cause is not lax and _is_broad(cause))
    return next(broad, None) or _by_signs(failure, [cause for cause in causes if cause.basis == Basis.SHAPE])


def _is_broad(cause: Cause) -> bool:
    """Whether the fault can show in code that the emitter adds, which is no operation of the IR."""
    return not cause.failed_basics or reach_any_code(cause.failed_basics)


def _is_on_floats(instance: Instance) -> bool:
    return any(type_.is_float for type_ in (*instance.params, instance.result))


def _by_signs(failure: Failure, causes: Sequence[Cause]) -> Cause | None:
    return next((cause for cause in causes if has_signs(failure, cause)), None)


def has_signs(failure: Failure, cause: Cause) -> bool:
    """Whether the kernel has the cause's signs, if any. Only those tell apart the faults of one stage or message."""
    case = failure.task.case
    features = untyped_features(case) if case else frozenset()
    if case and case.function.kind != "plain":
        features |= {UFUNC}
    return not cause.signs or runs_into(features, cause.signs)


def is_told_by_operations(cause: Cause) -> bool:
    """Whether it is a fault of an emitter or a tool that is recognised by running operations alone."""
    return cause.stage.endswith(f" {BACKEND}") and cause.basis in (Basis.OPERATION, Basis.SHAPE)


def basics_of(judge: Judge, target: PostcTarget) -> tuple[str, ...]:
    """The basic checks that a target fails with its workarounds on."""
    return failed_basics(judge, target.with_options(workarounds_off=frozenset()))


def unexpected_basics(judge: Judge, target: Target, listed: Sequence[Cause]) -> tuple[str, ...]:
    """The basic checks that a target fails now, and did not when any of its faults was listed."""
    causes = [cause for cause in listed if is_told_by_operations(cause) and cause.stage == f"{target.name} {BACKEND}"]
    if not causes or not isinstance(target, PostcTarget):
        return ()
    failed = basics_of(judge, target)
    expected = {name for cause in causes for name in _expected_to_fail(judge, target, cause, failed)}
    return tuple(name for name in failed if name not in expected)


def _expected_to_fail(judge: Judge, target: PostcTarget, cause: Cause, failed: Sequence[str]) -> Sequence[str]:
    """Returns the basic checks that a listed fault explains: those recorded, or else those that it could break."""
    if cause.failed_basics is not None:
        return cause.failed_basics
    scalar = {name: TYPED[name] for name in failed if TYPED[name][0] not in ARRAY_LOOPS}
    expected = {name: pair for name, pair in scalar.items() if pair[0].name in cause.broken or not cause.broken}
    spares_loops = (
        cause.basis == Basis.OPERATION
        and any(basic.name == cause.key for basic, _ in expected.values())
        and not reach_any_code(expected)
    )
    loops = [name for name in failed if name not in scalar]
    if spares_loops:
        # A workaround may have put the operation even into a plain copy.
        loops = [name for name in loops if f"{cause.key}:{TYPED[name][1]}" in expected]
        loops = [name for name in loops if cause.key in _operations_run(judge, target, name)]
    return [*expected, *loops]


def _operations_run(judge: Judge, target: PostcTarget, basic: str) -> set[str]:
    """Returns the operations that the last IR of a basic check runs, with the target's workarounds on."""
    failure = run_alone(judge, basic_task(basic), target.with_options(workarounds_off=frozenset()))
    return {instance.family for instance in find_wrong_stage(judge, failure.on_one_input(), emitted=False).rows}
