"""Which of the workarounds that are switched off would have cured a failure."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ....compiler.backends import get_backend
from ....compiler.backends.protocol import Workaround
from ...judge import Judge
from ...targets import Target
from ...targets.postc import PostcTarget
from ..records import Failure
from ..running import rerun


def switched_off(target: Target) -> list[Workaround]:
    if not isinstance(target, PostcTarget):
        return []
    options = target.options
    applicable = (each for each in get_backend(options.backend).workarounds if each.applies(options))
    return [each for each in applicable if not each.is_on(options)]


def with_only_off(target: Target, off: Collection[Workaround]) -> Target:
    assert isinstance(target, PostcTarget)
    return target.with_options(workarounds_off=frozenset(each.name for each in off))


def narrow(judge: Judge, failure: Failure, last: Collection[str] = ()) -> Failure:
    """Returns the failure with as few workarounds off as still show it. Those in `last` are blamed last."""
    off = sorted(switched_off(failure.target), key=lambda each: each.name in last)
    if not off:
        return failure
    if still := _fails_with(judge, failure, ()):
        return still
    while len(off) > 1:
        for half in (off[: len(off) // 2], off[len(off) // 2 :]):
            if still := _fails_with(judge, failure, half):
                off, failure = half, still
                break
        else:
            break
    # A barrier meant for one fault may hide another, so it can take several to be off at once.
    for each in reversed(off[:] if len(off) > 1 else []):
        if still := _fails_with(judge, failure, [other for other in off if other is not each]):
            off, failure = [other for other in off if other is not each], still
    return failure


def curing(judge: Judge, failure: Failure, names: Collection[str]) -> str | None:
    """Returns one of the named workarounds that a cure needs, or None if switching them all on does not cure it."""
    off = switched_off(failure.target)
    suspects = [each for each in off if each.name in names]
    others = [each for each in off if each.name not in names]
    if not suspects or _fails_with(judge, failure, others):
        return None
    while len(suspects) > 1:
        first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
        if _fails_with(judge, failure, others + first):
            suspects = first
        else:
            suspects, others = second, others + first
    return suspects[0].name


def needs_a_workaround(judge: Judge, failure: Failure) -> bool:
    return bool(switched_off(failure.target)) and not _fails_with(judge, failure, ())


def _fails_with(judge: Judge, failure: Failure, off: Sequence[Workaround]) -> Failure | None:
    again = rerun(judge, failure, with_only_off(failure.target, off))
    return again if again.verdict.outcome.failed else None
