"""Tells `rounding` from `wrong-value`.

A difference is rounding if samples of the Python under other arithmetic explain all of it (oracles/ordinary/precision).
That cannot see a fault which is smaller than the rounding beside it, such as one term dropped from a long sum. So both
sides are then run on inputs of the same types and layouts that leave little or nothing to round, and must agree there.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ....oracles.ordinary.calls import Call
from ....oracles.ordinary.compare import Comparison, Mismatch, compare_effects
from ....oracles.ordinary.effects import Effect
from ....oracles.ordinary.oracle import MORE_FILLS
from ....oracles.ordinary.precision.arguments import coarse, has_floats, shortened
from ....oracles.ordinary.precision.evidence import LARGE_CALL_BYTES, Evidence, Question
from ....oracles.ordinary.subjects import Subject
from ...targets import Target
from ...targets.outcomes import Outcome, Trouble
from ...workers import ordinary
from ...workers.process import WorkerDied
from ..verdicts import Verdict
from .runner import Runner

# Evidence may take this long, and as long again as so many calls in CPython.
_SECONDS, _CALLS = 30.0, 4
_RECHECK_SECONDS = 10.0
# A call that takes CPython longer is run again only on short inputs.
_QUICK_SECONDS = 5.0
_PARALLEL_RUNS = 8


def classified(
    runner: Runner, target: Target, subject: Subject, call: Call, effects: tuple[Effect, Effect], verdict: Verdict
) -> Verdict:
    """Returns a `wrong-value` verdict as the evidence has it. `effects` are the Python's and the target's."""
    expected, got = effects
    seconds = _SECONDS + _CALLS * expected.seconds
    question = Question(call, expected, got, "fastmath" in runner.reordering(target, subject), seconds)
    evidence = _examined(runner, subject, question)
    if evidence is None:
        return replace(verdict, detail=f"{verdict.detail} (rounding is not ruled out: the search for evidence failed)")
    verdict = replace(verdict, detail=str(evidence.mismatches[0]), mismatches=evidence.mismatches)
    if evidence.rounding is None:
        doubt = "" if evidence.is_conclusive else " (rounding is not ruled out: too few runs of the Python ended)"
        return replace(verdict, detail=verdict.detail + doubt)
    lines = list(evidence.rounding.evidence)
    for inputs, other in _other_calls(runner, question):
        match _rechecked(runner, target, subject, replace(question, recheck=evidence.paths), other):
            case Mismatch() as fault:
                return replace(verdict, detail=f"{verdict.detail} (not rounding: on {inputs} too, {fault})")
            case Comparison(differing=0):
                lines.append(f"On {inputs}, the two sides agree bit for bit.")
            case Comparison() if other is not call:
                lines.append(f"On {inputs}, they differ by no more than rounding.")
    rounding = replace(evidence.rounding, evidence=tuple(lines))
    types = compare_effects(expected, got, call, runner.describe(subject).typed).types
    if types:
        # Allowing rounding must not let another dtype pass.
        detail = f"{types[0]}; the values differ only as a matter of precision, by {rounding}"
        return replace(verdict, outcome=Outcome.WRONG_TYPE, detail=detail, mismatches=types, rounding=rounding)
    return replace(verdict, outcome=Outcome.ROUNDING, detail=f"{verdict.detail}: {rounding}", rounding=rounding)


def _examined(runner: Runner, subject: Subject, question: Question) -> Evidence | None:
    try:
        return runner.in_python(subject.source, ordinary.evidence, subject, question, seconds=3 * question.seconds)
    except (WorkerDied, MemoryError):
        return None


def _other_calls(runner: Runner, question: Question) -> Iterator[tuple[str, Call]]:
    """Yields calls that need no compiling again, and in which a small fault stands out, each after its description."""
    call = question.call
    if not has_floats(call):
        yield "this input", call
    elif question.expected.seconds < _QUICK_SECONDS and call.size <= LARGE_CALL_BYTES:
        other = coarse(call, runner.folder)
        try:
            yield "inputs of few bits", other
        finally:
            other.discard()
    if short := shortened(call):
        yield "short inputs of few bits", coarse(short, None)


def _rechecked(
    runner: Runner, target: Target, subject: Subject, first: Question, call: Call
) -> Mismatch | Comparison | None:
    """Runs both sides on another call. Returns a clear fault, or how they compare, or None if that says nothing."""
    seconds = 1 + 2 * min(first.expected.seconds, _QUICK_SECONDS)
    expected = first.expected if call is first.call else runner.expected(subject, call, seconds)
    if not isinstance(expected, Effect):
        return None
    if _overflows(expected) and not _overflows(first.expected):
        # The input was made to leave little to round. One that makes an iteration diverge has done the opposite.
        expected.discard()
        return None
    got = first.got if call is first.call else _compiled(runner, target, subject, call, expected)
    try:
        if not isinstance(got, Effect) or got.raised or got.stray:
            return None
        if not (comparison := compare_effects(expected, got, call)).differing:
            return comparison
        evidence = _examined(
            runner, subject, replace(first, call=call, expected=expected, got=got, seconds=_RECHECK_SECONDS)
        )
        if evidence is None or evidence.rounding:
            return evidence and comparison
        is_sure = evidence.is_conclusive and not runner.doubt(subject, call, expected, MORE_FILLS)
        return evidence.mismatches[0] if is_sure else None
    finally:
        for effect in (expected, got) if call is not first.call else ():
            if isinstance(effect, Effect):
                effect.discard()
                if effect.stray:
                    runner.restart(target)


def _overflows(effect: Effect) -> bool:
    return any(warning.startswith("overflow") for warning in effect.warnings)


def _compiled(runner: Runner, target: Target, subject: Subject, call: Call, expected: Effect) -> Effect | Trouble:
    """Runs a call on a target. A race loses an update only now and then, so parallel code that agrees is run again."""
    left = _PARALLEL_RUNS if "parallel" in runner.reordering(target, subject) else 1
    while True:
        got, left = runner.compiled(target, subject, call, 10 * (target.run_seconds + expected.seconds)), left - 1
        if not left or not isinstance(got, Effect) or got.stray or compare_effects(expected, got, call).differing:
            return got
        got.discard()
