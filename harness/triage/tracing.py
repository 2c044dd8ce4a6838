"""Traces a failure to known causes, input by input, and gives back the part that they do not account for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from ...oracles.case import Operand
from ...oracles.compare import compare
from ...oracles.nesting import deep_recursion
from ..judge import Judge
from ..targets.outcomes import Outcome
from ..targets.postc import PostcTarget
from .interpreting.basics import basic_task
from .interpreting.listed import is_told_by_operations
from .methods import method_for
from .records import Cause, Failure, Trace
from .running import run_alone, verdicts

_SHORT = 32


def recognise(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """The first known cause that the failure meets. None unless known causes account for all of it."""
    causes, rest = trace(judge, failure, known)
    return None if rest else causes[0]


@deep_recursion()
def trace(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Trace:
    """Returns the known causes of the failing inputs, and the rest. It stops at an unlisted one, which fails the run.

    A user's function is then still traced to its other causes, if that takes no further runs.
    """
    if not known:
        return Trace([], failure)
    at_once = method_for(failure.target).match_all(judge, failure, known)
    if at_once.rest:
        return at_once
    met = dict.fromkeys(at_once.causes)
    for one, cause in () if met else _causes_of_inputs(judge, failure, known):
        if cause is None:
            return Trace(list(met), one if met else failure)
        met[cause] = None
        if not cause.listed and (one.ends_the_run or not failure.is_in_a_users_file):
            return Trace(list(met))
    others = [cause for cause in known if not (cause.listed and is_told_by_operations(cause))]
    for basic in _new_basic_failures(judge, failure, list(met)):
        if (cause := cause_of_input(judge, basic, others)) is None:
            return Trace(list(met), basic)
        met[cause] = None
        if not cause.listed:
            break
    # Once the time is up nothing is judged, and what was not judged looks as if it did not fail.
    return Trace(list(met)) if judge.in_time else Trace([], failure)


def cause_of_input(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Cause | None:
    """The known cause of a failure that has one input."""
    return next(_causes_of(judge, [failure], known))[1]


def _causes_of_inputs(judge: Judge, failure: Failure, known: Sequence[Cause]) -> Iterator[tuple[Failure, Cause | None]]:
    """Yields each failing input with its known cause. Lazily, since the first input mostly settles it."""
    inputs = _failing_inputs(judge, failure)
    yield from _causes_of(judge, [next(inputs)], known)
    for _, alike in groupby(inputs, key=lambda each: each.verdict.only_zero_sign):
        sample, others = _sampled(list(alike))
        yield from _causes_of(judge, sample, known)
        if others := _changed_by_optimizing(judge, others):
            yield from _causes_of(judge, others, known)


def _sampled(inputs: list[Failure]) -> tuple[list[Failure], list[Failure]]:
    """Splits inputs into a sample (all short ones, and the smallest of each outer or inner magnitude) and the rest.

    Interpreting every long call of a function takes minutes.
    """
    sample, others, seen = [], [], set()
    for each in sorted(inputs, key=lambda each: sum(operand.size for operand in _operands(each))):
        axes = ((extent, axis) for operand in _operands(each) for axis, extent in enumerate(reversed(operand.shape)))
        extent, axis = max(axes, default=(0, 0))
        magnitude = (extent.bit_length() // 3, axis > 0)  # in steps of eight times
        is_repeat = extent > _SHORT and magnitude in seen and each.verdict.outcome is Outcome.WRONG_VALUE
        (others if is_repeat and isinstance(each.target, PostcTarget) else sample).append(each)
        seen.add(magnitude)
    return sample, others


def _operands(failure: Failure) -> Sequence[Operand]:
    case = failure.task.case
    return case.inputs[0].arguments + case.inputs[0].outputs if case and case.inputs else ()


def _changed_by_optimizing(judge: Judge, inputs: list[Failure]) -> list[Failure]:
    """Returns the inputs whose bits change with the optional passes off. The rest owe nothing to vectorizing."""
    if not inputs or not (case := inputs[0].task.case):
        return inputs
    given = tuple(each.task.case.inputs[0] for each in inputs if each.task.case)
    task = replace(inputs[0].task, case=replace(case, inputs=given), expected=None)
    (plain,) = verdicts(judge, [task], inputs[0].target.unoptimized())
    got = {each.input_index: each.got for each in (plain, *plain.others) if each.outcome is Outcome.WRONG_VALUE}
    return [each for n, each in enumerate(inputs) if not (got.get(n) and compare(got[n], each.verdict.got).agrees)]


def _causes_of(judge: Judge, inputs: list[Failure], known: Sequence[Cause]) -> Iterator[tuple[Failure, Cause | None]]:
    return zip(inputs, method_for(inputs[0].target).match_each(judge, inputs, known), strict=True)


def _failing_inputs(judge: Judge, failure: Failure, one_by_one: bool = False) -> Iterator[Failure]:
    """One failure for each input. A crash or a hang ends a run, so the other inputs are then run without that one.

    They are run together, or with `one_by_one` each in a run of its own.
    """
    task, verdict = failure.task, failure.verdict
    yield from failure.by_input()
    if task.case is None or not failure.ends_the_run:
        return
    others = [index for index in range(len(task.case.inputs)) if index != verdict.input_index]
    # After a second crash there are likely to be many, and each input gets a run of its own.
    tasks = [task.on_inputs(part) for part in ([[index] for index in others] if one_by_one else [others]) if part]
    for part, again in zip(tasks, verdicts(judge, tasks, failure.target), strict=True):
        yield from _failing_inputs(judge, Failure(part, failure.target, again), one_by_one=True)


def _new_basic_failures(judge: Judge, failure: Failure, met: Sequence[Cause]) -> Iterator[Failure]:
    """Yields failures of the basic checks that a tool has begun to fail, whose fault a listed one may be hiding."""
    if not all(cause.listed for cause in met):
        return
    for name in dict.fromkeys(name for cause in met for name in cause.new_basics):
        basic = run_alone(judge, basic_task(name), failure.target)
        if basic.verdict.outcome.failed:
            yield basic.on_one_input()
