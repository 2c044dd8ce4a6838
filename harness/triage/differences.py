"""Says what goes wrong in the source's own terms: the first operation that differs, and a wrong meaning that fits."""

from __future__ import annotations

from dataclasses import replace
from itertools import islice, takewhile

from ...generators import inputs_for
from ...generators.reduction import watches
from ...oracles.case import Case, Result
from ...oracles.checker import Checked, check
from ...oracles.compare import compare, describe
from ...oracles.cpython import MEANINGS, MathMode, Meaning, Oracle
from ...oracles.printer import print_expression
from ..judge import Judge
from ..judge.tasks import Task
from ..targets.outcomes import Outcome
from .records import Failure
from .running import math_named, verdicts

_MOST_WATCHES, _MOST_MEANINGS, _FURTHER_INPUTS = 24, 6, 24
_STEPS = 20_000


def first_difference(judge: Judge, failure: Failure) -> str:
    """Describes the kernel's first wrong operation, by having the target return each one's value in running order."""
    case, verdict = failure.task.case, failure.verdict
    if case is None or not failure.at_run_time:
        return ""
    watched = list(islice(watches(case, math_named(failure.target.math)), _MOST_WATCHES))
    found = verdicts(judge, [Task(watch.case) for watch in watched], failure.target)
    for watch, seen in zip(watched, found, strict=True):
        if difference := next((item for item in seen.differences if item.result == 0), None):
            operands = f" on {', '.join(map(repr, watch.operands))}" if watch.operands else ""
            got, expected = (describe(difference.dtype, bits) for bits in (difference.got, difference.expected))
            return f"`{print_expression(watch.expression)}`{operands} gives {got}, not {expected}"
    return f"none before {verdict.differences[0]}" if verdict.differences else ""


def wrong_meaning(judge: Judge, failure: Failure) -> Meaning | None:
    """Returns the first wrong meaning that gives the target's exact bits, on the reduced input and on fresh ones."""
    case, math = failure.task.case, math_named(failure.target.math)
    if case is None or failure.verdict.outcome is not Outcome.WRONG_VALUE or not failure.verdict.got:
        return None
    fitting = []
    checked = check(case.program)
    for meaning in takewhile(lambda _: judge.in_time, MEANINGS.values()):
        results = _results_under(meaning, case, math, checked)
        # The length of a printed text may differ.
        is_alike = results and results[0] and results[0][-1].shape == failure.verdict.got[-1].shape
        if results and results[0] and is_alike and compare(results[0], failure.verdict.got).agrees:
            fitting.append(meaning)
    if not fitting:
        return None
    fresh = inputs_for(case.program, case.entry, 0, _FURTHER_INPUTS).inputs
    right = Oracle(case.program, case.entry, math, step_limit=_STEPS)
    wider = replace(case, inputs=(*case.inputs, *(given for given in fresh if right.run(given).judged)))
    tasks = [
        Task(wider, expected=_results_under(meaning, wider, math, checked)) for meaning in fitting[:_MOST_MEANINGS]
    ]
    confirmed = zip(fitting, verdicts(judge, tasks, failure.target), strict=False)
    return next((meaning for meaning, verdict in confirmed if verdict.outcome is Outcome.AGREED), None)


def _results_under(
    meaning: Meaning, case: Case, math: MathMode, checked: Checked
) -> tuple[tuple[Result, ...] | None, ...]:
    oracle = Oracle(case.program, case.entry, math, meaning=meaning.name, checked=checked, step_limit=_STEPS)
    return tuple(oracle.run(given).results or None for given in case.inputs) if oracle.affected else ()
