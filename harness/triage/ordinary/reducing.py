"""Reduces a function of ordinary Python and its input, while it keeps failing in the same way.

A candidate runs in CPython before it is compiled. The trace of that run turns away one that could depart from Python
for a reason of its own.
"""

from __future__ import annotations

import ast
import functools
import math
import time
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ....generators.ordinary.reduction.passes import space, space_of_inputs
from ....generators.ordinary.reduction.programs import Program
from ....generators.reduction.driver import Budget, minimize
from ....oracles.ordinary import tracing
from ....oracles.ordinary.calls import Call, signature_of
from ....oracles.ordinary.compare import Mismatch
from ....oracles.ordinary.literals import Unwritable, inputs_source
from ....oracles.ordinary.oracle import Dropped
from ....oracles.ordinary.standalone import KERNEL, Place, Standalone
from ....oracles.ordinary.subjects import Source, Subject
from ...errors import BadInput
from ...judge.ordinary.runner import Runner
from ...judge.ordinary.verdicts import GIVEN_SECONDS, judge_call, settled
from ...judge.verdicts import Verdict
from ...targets import Target
from ...targets.base import BaseTarget
from ...targets.outcomes import Outcome
from ...workers import ordinary
from ...workers.process import WorkerDied
from .locating import Location, locate

_MOST_TESTS = 5000
# For a fragment's input: the compiles where each shape needs one, and the tests that kill the target's worker.
_FRAGMENT_SHAPES, _FRAGMENT_DEATHS = 3, 2
_LEAST_SECONDS = 2.0
_FEW_STATEMENTS, _SHORT_INPUT = 5, 2000
_DEATHS = ((Outcome.CRASH, False), (Outcome.HANG, False), (Outcome.COMPILER_CRASH, False))

Guard = Callable[[Source, Call, Verdict], bool]


@dataclass(frozen=True, slots=True)
class Reduced:
    """A module's `text`, whose function `kernel` fails on `call` with `verdict`. `places` are the user's, by line.

    `subject` is what can be run to see that. It is the text, unless `unreduced` says why the function was left as it
    was: then it is the original, and the text, if there is any, is not known to fail. `minimal` is set if no pass could
    go on. `imported` is as in Standalone.
    """

    subject: Subject
    text: str
    call: Call
    verdict: Verdict
    statements: int
    places: Mapping[int, Place]
    location: Location | None
    minimal: bool
    imported: tuple[str, ...] = ()
    unreduced: str = ""


def reduce_function(
    runner: Runner,
    target: Target,
    subject: Subject,
    call: Call,
    verdict: Verdict,
    seconds: float,
    least_ulps: int = 0,
    guard: Guard | None = None,
    is_frugal: bool = False,
) -> Reduced:
    """Returns the simplest function and input found in about `seconds` that fail as `verdict` says.

    A `rounding` stays at least `least_ulps` large, and half as large as it was if a short case shows that. A `guard`
    says which failures to keep, in the place of all those with the same symptom. One that `is_frugal` spends no
    compile on another layout, rank or index.
    """
    deadline = time.monotonic() + seconds
    try:
        written = runner.in_python(subject.source, ordinary.standalone_text, subject)
    except (Unwritable, WorkerDied) as error:
        return Reduced(subject, "", call, verdict, 0, {}, None, False, (), f"it cannot be written out: {error}")
    # An argument, too, may need the user's modules.
    written = replace(written, roots=subject.source.roots or written.roots)
    if subject.source.path is None:
        # A text is imported from a temporary file, whose path means nothing to anyone.
        places = {line: replace(each, path=Path(each.path).name) for line, each in written.places.items()}
        written = replace(written, places=places)
    best = Program.of(written, call)
    trials = _Trials(runner, target, written, best, verdict)
    trials.guard = guard
    if is_frugal:
        trials.signatures_left = _FRAGMENT_SHAPES * (isinstance(target, BaseTarget) and target.compiles_each_shape)
    if not trials.reproduces():
        why = "it does not fail in the same way outside its own module"
        parts = best.statements, written.places, None, False, written.imported
        return Reduced(subject, written.text, call, verdict, *parts, why)
    minimal = False
    floors = sorted({least_ulps, max(least_ulps, _ulps(verdict) // 2)}, reverse=True)
    for number, floor in enumerate(floors):
        trials.least_ulps = floor
        budget = Budget(_MOST_TESTS, (deadline - time.monotonic()) / (len(floors) - number), batch=1)
        reduction = minimize(best, space(trials, keeps_indices=is_frugal), trials.first_failing, budget)
        best, minimal = reduction.best, reduction.minimal
        if _is_short(best):
            break
    text, places = best.printed
    imported = tuple(name for name in written.imported if name.rpartition(".")[2] in text)
    reduced = Subject(Source.of_text(text, written.roots), KERNEL)
    location = locate(best, minimal)
    return Reduced(reduced, text, best.call, trials.verdict, best.statements, places, location, minimal, imported)


def reduce_input(
    runner: Runner, target: BaseTarget, subject: Subject, call: Call, verdict: Verdict, guard: Guard
) -> Reduced:
    """Returns a standalone `kernel` as it is, with a simpler input. It compiles again only for other shapes."""
    written = Standalone(subject.source.read(), {})
    trials = _Trials(runner, target, written, best := Program.of(written, call), verdict)
    trials.signatures_left = _FRAGMENT_SHAPES * target.compiles_each_shape
    trials.deaths_left, trials.guard = _FRAGMENT_DEATHS, guard
    trials.least_ulps = _ulps(verdict) // 2
    if trials.reproduces():
        best = minimize(best, space_of_inputs(), trials.first_failing, Budget(_MOST_TESTS, math.inf, batch=1)).best
    return Reduced(subject, written.text, best.call, trials.verdict, best.statements, {}, None, True)


def symptom(verdict: Verdict) -> tuple[object, ...]:
    """Returns what two failures must share to be taken for the same: the outcome, and what kind of it."""
    if verdict.outcome is Outcome.CRASH:
        # Such as "it raised ZeroDivisionError". Which signal a wild access ends in is chance.
        return verdict.outcome, verdict.detail.startswith("it raised") and verdict.detail.split()[2].rstrip(":,")
    values = [each for each in verdict.mismatches if not each.only_type]
    return verdict.outcome, bool(values) and all(map(_is_sign_of_zero, values))


def _is_sign_of_zero(mismatch: Mismatch) -> bool:
    try:
        return mismatch.dtype.startswith(("float", "complex")) and complex(mismatch.expected) == complex(mismatch.got)
    except ValueError:
        return False


def _ulps(verdict: Verdict) -> int:
    return verdict.rounding.ulps if verdict.outcome is Outcome.ROUNDING and verdict.rounding else 0


def _is_short(program: Program) -> bool:
    try:
        return (
            program.statements <= _FEW_STATEMENTS and len(inputs_source(program.call, (), _SHORT_INPUT)) <= _SHORT_INPUT
        )
    except Unwritable:
        return False


class _Trials:
    """Runs candidates, and remembers the last that failed. It is the passes' Observer."""

    def __init__(self, runner: Runner, target: Target, written: Standalone, start: Program, verdict: Verdict) -> None:
        self.verdict, self.least_ulps = verdict, 0
        self.guard: Guard | None = None
        # What it may spend on other inputs to the same text.
        self.signatures_left = self.deaths_left = math.inf
        self._signatures: set[Hashable] = set()
        self._runner, self._target, self._roots, self._best = runner, target, written.roots, start
        self._seconds = GIVEN_SECONDS
        self._warnings: set[str] | None = None
        self._verdicts: dict[bytes, Verdict | None] = {}
        self.trace = functools.lru_cache(maxsize=4)(lambda program: self._observed(tracing.trace, program))

    def reproduces(self) -> bool:
        """Whether the text fails as the function did. If so, its run sets the limits for all candidates."""
        verdict = self._judged(self._best)
        if verdict is None or symptom(verdict) != symptom(self.verdict):
            return False
        self.verdict = verdict
        return True

    def first_failing(self, candidates: Sequence[Program]) -> int | None:
        return next((number for number, each in enumerate(candidates) if self._accepts(each)), None)

    def _accepts(self, candidate: Program) -> bool:
        # Another input is cheaper to run than to trace, and another text is cheaper to trace than to compile.
        is_new_text = candidate.tree is not self._best.tree
        if is_new_text and self._brings_a_departure(candidate):
            return False
        if candidate.digest not in self._verdicts:
            if not is_new_text and not self._affords(candidate):
                return False
            self._verdicts[candidate.digest] = self._judged(candidate)
        verdict = self._verdicts[candidate.digest]
        if verdict is None or not (verdict.outcome.failed if self.guard else symptom(verdict) == symptom(self.verdict)):
            return False
        if verdict.outcome is Outcome.ROUNDING and _ulps(verdict) < self.least_ulps:
            return False
        if candidate.same_values and not _values(verdict) & _values(self.verdict) and self.verdict.mismatches:
            return False
        if not is_new_text and self._brings_a_departure(candidate):
            return False
        if self._stretches(candidate) and not self._stretches(self._best):
            return False
        if self.guard and not self.guard(Source.of_text(candidate.printed[0], self._roots), candidate.call, verdict):
            return False
        self._best, self.verdict = candidate, verdict
        self.deaths_left -= symptom(verdict) in _DEATHS
        return True

    def _affords(self, candidate: Program) -> bool:
        """Whether another input to the best text may be run. One of another signature is then paid for."""
        by_shape = isinstance(self._target, BaseTarget) and self._target.compiles_each_shape
        old, new = ((each.printed[0], signature_of(each.call.values(), by_shape)) for each in (self._best, candidate))
        if new != old and new not in self._signatures:
            if self.signatures_left <= 0:
                return False
            self._signatures.add(new)
            self.signatures_left -= 1
        return self.deaths_left > 0

    def _stretches(self, program: Program) -> bool:
        """Whether it broadcasts an axis of length 1, as a slice may once it is cropped. Some compilers cannot."""
        return self._runner.broadcasts(Subject(Source.of_text(program.printed[0], self._roots), KERNEL), program.call)

    def _brings_a_departure(self, candidate: Program) -> bool:
        """Whether it raises, runs on and on, or gives an expression a type or a kind of value that it did not have."""
        before = self.trace(self._best)
        if candidate.tree is self._best.tree and (before is None or not before.complete):
            # With a smaller input it gets further, to values that the trace before never reached.
            return False
        if before is None or (after := self.trace(candidate)) is None:
            return True
        if before.complete:
            return not after.complete or not after.traits <= before.traits
        known = {origin for origin, _ in before.traits}
        return any(origin in known for origin, _ in after.traits - before.traits)

    def _judged(self, program: Program) -> Verdict | None:
        subject = Subject(Source.of_text(program.printed[0], self._roots), KERNEL)
        try:
            effect = settled(self._runner, subject, program.call, self._seconds)
        except BadInput:
            return None
        if isinstance(effect, Dropped):
            return None
        if self._warnings is None:
            self._warnings, self._seconds = set(effect.warnings), _LEAST_SECONDS + 4 * effect.seconds
        try:
            is_quiet = self._warnings.issuperset(effect.warnings)
            return judge_call(self._runner, self._target, subject, program.call, effect) if is_quiet else None
        finally:
            effect.discard()

    def _observed(self, function: Callable[..., Any], program: Program, *more: Any) -> Any:
        source, arguments = Source.of_text("", self._roots), (program.tree, program.call, *more)
        try:
            return self._runner.in_python(
                source, ordinary.observed, source, function, *arguments, seconds=5 * self._seconds
            )
        except WorkerDied:
            return None

    def variables_before(
        self, program: Program, statement: ast.stmt, names: Sequence[str], visits: Sequence[int]
    ) -> list[tuple[list[str], Call]]:
        return self._observed(tracing.variables_before, program, statement, names, visits) or []

    def with_value_of(self, program: Program, expression: ast.expr, visits: Sequence[int]) -> list[Call]:
        return self._observed(tracing.with_value_of, program, expression, visits) or []

    def differing(self, program: Program) -> str:
        return self.verdict.mismatches[0].path if program is self._best and self.verdict.mismatches else ""


def _values(verdict: Verdict) -> set[tuple[str, str]]:
    return {(each.expected, each.got) for each in verdict.mismatches}
