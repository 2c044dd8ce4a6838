"""A task's expected results: the CPython oracle's verdicts, for each math mode or dialect."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from ...compiler.runtime import library_sources
from ...generators.features import layout_features
from ...generators.traits import program_features
from ...oracles.case import Case, Input, OracleVerdict, Result
from ...oracles.cpython import LibmMath, Oracle, PortableMath
from ...oracles.cpython.gaps import Gap
from ...oracles.cpython.runtime import Unpromised
from ...oracles.elements import masked, outer_shape, overwritten
from ...oracles.errors import CaseError, KernelError
from ...oracles.reach import prune
from ..targets.dialect import Dialect
from .tasks import Task

# Stored results say nothing of how long a kernel takes, so it is given the time of a slow one.
_SECONDS_IF_STORED = 2.0
# Even unoptimized native code is at least this much faster than the oracle.
_NATIVE_SPEEDUP = 8


@dataclass(frozen=True, slots=True)
class Expectation:
    """A verdict for each input, or else the `problem` that the oracle has with the kernel as a whole.

    `lacking` is what the kernel has and the target has not. `inputs` are the calls to make, if not the task's own.
    """

    verdicts: tuple[OracleVerdict, ...] = ()
    problem: str = ""
    seconds: float = 0.0
    executed: frozenset[tuple[str, str]] = frozenset()
    uses_math: bool = False
    lacking: str = ""
    inputs: tuple[Input, ...] | None = None


class Expectations:
    """Runs the oracle. It keeps the math libraries, which are slow to load."""

    def __init__(self, step_limit: int) -> None:
        self._step_limit = step_limit

    def of(self, task: Task, modes: Iterable[str], coverage: bool) -> dict[str, Expectation]:
        """Returns the task's expectation in each math mode. Modes that cannot differ share one object."""
        case = task.case
        if case is None:
            return dict.fromkeys(modes, Expectation())
        by_mode: dict[str, Expectation] = {}
        computed = None
        for mode in modes:
            if task.expected is not None and task.math in (None, mode):
                by_mode[mode] = _stored(task)
                continue
            if computed is None or computed.uses_math:
                computed = self._run_oracle(case, mode, coverage and computed is None)
            by_mode[mode] = computed
        return by_mode

    def within(self, dialect: Dialect, task: Task, mode: str, coverage: bool) -> Expectation:
        """Returns what a dialect promises of the task. Unpromised outer elements are taken out of the calls."""
        case = task.case
        if case is None:
            is_promised = dialect.promises_to_refuse(task.refusal or "")
            return Expectation(lacking="" if is_promised else "it does not promise to refuse this invalid program")
        try:
            features = program_features(prune(case.program, case.entry)) if dialect.lacks else frozenset()
        except KernelError as error:
            return Expectation(problem=f"the oracle refuses it: {error}")
        if lacking := dialect.first_lacking(features):
            return Expectation(lacking=f"it lacks {lacking}")
        expectation = self._run_oracle(case, mode, coverage, dialect.gaps)
        if expectation.problem:
            return expectation
        stored = task.expected if task.math in (None, mode) else None
        verdicts, inputs = [], []
        for index, (given, verdict) in enumerate(zip(case.inputs, expectation.verdicts, strict=True)):
            if lacking := dialect.first_lacking(features | layout_features(given, case.function)):
                verdict = OracleVerdict("unjudged", reason=f"it lacks {lacking}")
            elif verdict.judged and stored is not None:
                verdict = _with_stored(verdict, stored[index], math.prod(outer_shape(case.function, given)))
            is_partial = verdict.judged and verdict.unpromised
            inputs.append(overwritten(case.function, given, dict(verdict.unpromised)) if is_partial else given)
            verdicts.append(verdict)
        return replace(expectation, verdicts=tuple(verdicts), inputs=tuple(inputs))

    def _run_oracle(self, case: Case, mode: str, coverage: bool, gaps: Sequence[Gap] = ()) -> Expectation:
        library = self._libm if mode == "libm" else self._portable
        verdicts, seconds = [], 0.0
        try:
            oracle = Oracle(
                case.program, case.entry, library, step_limit=self._step_limit, coverage=coverage, gaps=gaps
            )
            for given in case.inputs:
                started = time.process_time()
                verdicts.append(oracle.run(given))
                # A target evaluates every outer element, and the oracle only those that differ.
                seconds += (time.process_time() - started) * (1 + (verdicts[-1].reuse - 1) / _NATIVE_SPEEDUP)
        except (KernelError, CaseError) as error:
            return Expectation(problem=f"the oracle refuses it: {error}")
        except Unpromised as gap:
            return Expectation(problem=f"in a constant, {gap}")
        executed = frozenset(oracle.executed() if coverage else ())
        return Expectation(tuple(verdicts), seconds=seconds, executed=executed, uses_math=oracle.uses_math)

    @cached_property
    def _libm(self) -> LibmMath:
        return LibmMath()

    @cached_property
    def _portable(self) -> PortableMath:
        return PortableMath(library_sources())


def _with_stored(verdict: OracleVerdict, results: tuple[Result, ...] | None, elements: int) -> OracleVerdict:
    if results is None:
        return OracleVerdict("unjudged", reason="no result is stored")
    if verdict.unpromised:
        results = tuple(masked(result, elements, dict(verdict.unpromised)) for result in results)
    return replace(verdict, results=results)


def _stored(task: Task) -> Expectation:
    verdicts = tuple(
        OracleVerdict("unjudged", reason="no result is stored") if results is None else OracleVerdict("judged", results)
        for results in task.expected or ()
    )
    return Expectation(verdicts, seconds=_SECONDS_IF_STORED)
