"""From a failure to its explanation: run it again, reduce it, place the blame, and write a reproducer."""

from __future__ import annotations

import time
from collections.abc import Collection, Sequence
from dataclasses import replace

from ...generators.reduction import count_text_statements
from ...oracles.cpython import Meaning
from ...oracles.nesting import deep_recursion
from ...oracles.printer import print_expression
from ...oracles.tree import Return, count_statements
from ..judge import Judge
from ..targets.backends import toolchain_owner
from ..targets.base import BaseTarget
from ..targets.postc import PostcTarget
from .blackbox import explain_black_box
from .blackbox.scripts import SCRIPT, reproducer
from .blame import Basis, Blame, find_wrong_stage, place_blame, stage_of
from .differences import first_difference, wrong_meaning
from .records import UNDETERMINED, Cause, Explanation, Failure, cause_id
from .reproducing import python_reproducer, reproduces, toolchain_reproducer
from .shapes import essential_features, signs, steering
from .shrinking import Guard, Shrunk, shrink
from .stages import WrongStage
from .tracing import cause_of_input, trace
from .variants import rerun
from .workarounds import narrow, switched_off

_RERUNS = 3


@deep_recursion()
def explain(judge: Judge, failure: Failure, known: Sequence[Cause] = (), seconds: float = 30.0) -> Explanation:
    """Explains the part of a failure that the `known` causes do not account for. `seconds` bounds a reduction.

    The id is that of a listed fault only if that fault accounts for the failure as it was given.
    """
    # A generated kernel may be reduced to any fault that fails the run, but a user asks about this very function.
    barred = [cause for cause in known if cause.listed or failure.is_in_a_users_file]
    start = trace(judge, failure, known if barred else ()).rest or failure
    found = _explain(judge, start, known, seconds, lambda _: True)
    same = [cause for cause in barred if cause.id == found.cause.id]
    if not same or found.flaky:
        return found
    if not any(cause.basis for cause in same):
        # The entry gives only an id, so this reduction is the first to say how its fault is recognised.
        barred.append(cause := replace(found.cause, listed=True))
        if (start := trace(judge, failure, barred).rest) is None:
            return replace(found, cause=cause)
    # Checking every step is slow, so it is done only now that a reduction has slipped into a known fault.
    found = _explain(judge, start, known, seconds, lambda candidate: not cause_of_input(judge, candidate, barred))
    return found if found.flaky else _with_unlisted_id(found, {cause.id for cause in barred if cause.listed})


def _with_unlisted_id(found: Explanation, listed: Collection[str]) -> Explanation:
    """Gives an explanation whose id is a listed fault's a new id from its kernel, as two faults can have one key."""
    name, case = found.cause.id, found.task.case
    while name in listed:
        name = cause_id(name, *sorted(essential_features(case) if case else ()))
    if name == found.cause.id:
        return found
    remark = f"It is like the known fault {found.cause.id}, which does not account for it."
    return replace(found, cause=replace(found.cause, id=name), evidence=(*found.evidence, remark))


def _explain(judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, guard: Guard) -> Explanation:
    if isinstance(failure.target, BaseTarget):
        found = explain_black_box(judge, failure, failure.target, known, seconds, guard)
    else:
        found = _explain_by_stages(judge, failure, known, seconds, guard)
    if found is None:
        return _flaky(failure.on_one_input())
    return replace(found, cause=replace(found.cause, only_zero_sign=found.verdict.only_zero_sign))


def _explain_by_stages(
    judge: Judge, failure: Failure, known: Sequence[Cause], seconds: float, guard: Guard
) -> Explanation | None:
    """Reduces a failure, and blames the first wrong stage. Returns None if it does not happen again."""
    started = time.monotonic()
    repeated = _run_again(judge, failure)
    if repeated is None:
        return None
    blamed = [cause.key for cause in known if cause.basis == Basis.WORKAROUND]
    shrunk, located = _shrink_within_stage(judge, narrow(judge, repeated, blamed), seconds, guard)
    small = shrunk.failure
    # A rewrite that hid the fault in a large kernel may leave the reduced one alone.
    if len(switched_off(small.target)) > 1:
        small = narrow(judge, small, blamed)
        located = find_wrong_stage(judge, small)
    blame = place_blame(judge, small, located, known)
    blame, files = _with_reproducer(judge, small, located, blame)
    meaning = wrong_meaning(judge, small)
    # A finding is replayed on the target as it was given.
    as_given = small if small.target == failure.target else rerun(judge, small, failure.target)
    case = small.task.case
    cause = Cause(
        cause_id(blame.scope, blame.basis, blame.key),
        _summary(small, blame, meaning),
        blame.culprit,
        steering(case) if case else frozenset(),
        blame.stage,
        blame.basis.value,
        blame.key,
        blame.broken,
        signs(case, failure.on_one_input().task.case) if case else frozenset(),
    )
    return Explanation(
        cause,
        small.task,
        small.source,
        (as_given if as_given.verdict.outcome.failed else small).verdict,
        _statements(small),
        first_difference="; in the IR, ".join(filter(None, [first_difference(judge, small), blame.wrong_op])),
        meaning=f"{meaning.name}: {meaning.description}" if meaning else "",
        evidence=(*blame.evidence, *["The reduction was cut short."] * (not shrunk.minimal)),
        files=files,
        tests=shrunk.tests,
        seconds=time.monotonic() - started,
        minimal=shrunk.minimal,
    )


def _run_again(judge: Judge, failure: Failure) -> Failure | None:
    """Reruns a failure on its one input, then on all, as a stray access need not always crash. None if all pass."""
    for attempt in (*[failure.on_one_input()] * _RERUNS, failure):
        if (again := rerun(judge, attempt)).verdict.outcome.failed:
            return again.on_one_input()
    return None


def _shrink_within_stage(judge: Judge, failure: Failure, seconds: float, guard: Guard) -> tuple[Shrunk, WrongStage]:
    """Reduces a failure and finds its stage. Checking the stage at each step is slow, so only a retry does that."""

    def stage(candidate: Failure) -> str:
        return stage_of(find_wrong_stage(judge, candidate, emitted=False), candidate)

    deadline = time.monotonic() + seconds
    before = find_wrong_stage(judge, failure, emitted=False)
    shrunk = shrink(judge, failure, seconds, guard)
    located = find_wrong_stage(judge, shrunk.failure)
    if (
        failure.at_run_time
        and before.stage
        and stage_of(located, shrunk.failure) != (wanted := stage_of(before, failure))
    ):
        careful = shrink(
            judge, failure, deadline - time.monotonic(), lambda each: stage(each) == wanted and guard(each)
        )
        return careful._replace(tests=shrunk.tests + careful.tests), find_wrong_stage(judge, careful.failure)
    return shrunk, located


def _with_reproducer(judge: Judge, failure: Failure, located: WrongStage, blame: Blame) -> tuple[Blame, dict[str, str]]:
    target = failure.target
    if not isinstance(target, PostcTarget):
        return blame, {}
    if toolchain_owner(blame.culprit) and (files := toolchain_reproducer(judge, failure, target, located)):
        if reproduces(files, target.options):
            return replace(blame, evidence=(*blame.evidence, "The reproducer fails with nothing of ours in it.")), files
        blame = replace(blame, evidence=(*blame.evidence, "Called without our loader, the same code does not fail."))
        # Another C compiler was right behind the same loader. On other backends nothing has cleared the loader.
        if not target.adapter.has_independent_toolchains and blame.basis is not Basis.WORKAROUND:
            blame = replace(blame, culprit=UNDETERMINED)
    return blame, python_reproducer(failure, target.options)


def _summary(failure: Failure, blame: Blame, meaning: Meaning | None) -> str:
    subject = f"the {failure.target.name} target" if blame.culprit == UNDETERMINED else blame.culprit
    if blame.basis in (Basis.WORKAROUND, Basis.MESSAGE):
        return f"{subject}: {blame.complaint}"
    complaint = (
        blame.complaint or f"gives a {failure.verdict.outcome.replace('-', ' ')} on {_construct(failure, blame)}"
    )
    return f"{subject} {complaint}" + (f": {meaning.description}" if meaning else "")


def _construct(failure: Failure, blame: Blame) -> str:
    case = failure.task.case
    match case.function.body if case else ():
        case (Return(value),) if value is not None and case and len(case.program.functions) == 1:
            return f"`{print_expression(value)}`"
    return f"kernels with {blame.key}" if blame.key else "any kernel"


def _statements(failure: Failure) -> int:
    case = failure.task.case
    return count_statements(case.program) if case else count_text_statements(failure.source)


def _flaky(failure: Failure) -> Explanation:
    name, kind = failure.target.name, failure.verdict.outcome.value
    cause = Cause(cause_id(name, "flaky", kind), f"a {kind} on {name} that did not happen again", UNDETERMINED)
    evidence = (f"It was run {_RERUNS + 1} more times, and did not fail.",)
    target = failure.target
    files = python_reproducer(failure, target.options) if isinstance(target, PostcTarget) else {}
    if isinstance(target, BaseTarget) and (script := reproducer(failure, target)):
        files = {SCRIPT: script}
    size = _statements(failure)
    return Explanation(cause, failure.task, failure.source, failure.verdict, size, True, evidence=evidence, files=files)
