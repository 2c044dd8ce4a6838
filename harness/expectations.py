"""What a task must give: the CPython oracle's verdicts, for each math mode."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from ..compiler.runtime import library_sources
from ..oracles.case import Case, Verdict
from ..oracles.cpython import LibmMath, Oracle, PortableMath
from ..oracles.errors import CaseError, KernelError
from .tasks import Task

# Stored results say nothing of how long a kernel takes, so it is given the time of a slow one.
_SECONDS_IF_STORED = 2.0


@dataclass(frozen=True, slots=True)
class Expectation:
    """A verdict for each input, or else the `problem` that the oracle has with the kernel as a whole."""

    verdicts: tuple[Verdict, ...] = ()
    problem: str = ""
    seconds: float = 0.0
    executed: frozenset[tuple[str, str]] = frozenset()
    uses_math: bool = False


class Expectations:
    def __init__(self, step_limit: int) -> None:
        self._step_limit = step_limit

    def of(self, task: Task, modes: Iterable[str], coverage: bool) -> dict[str, Expectation]:
        """Modes that cannot differ share one object."""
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

    def _run_oracle(self, case: Case, mode: str, coverage: bool) -> Expectation:
        math = self._libm if mode == "libm" else self._portable
        started = time.process_time()
        try:
            oracle = Oracle(case.program, case.entry, math, step_limit=self._step_limit, coverage=coverage)
            verdicts = tuple(map(oracle.run, case.inputs))
        except (KernelError, CaseError) as error:
            return Expectation(problem=f"the oracle refuses it: {error}")
        executed = frozenset(oracle.executed() if coverage else ())
        return Expectation(
            verdicts, seconds=time.process_time() - started, executed=executed, uses_math=oracle.uses_math
        )

    @cached_property
    def _libm(self) -> LibmMath:
        return LibmMath()

    @cached_property
    def _portable(self) -> PortableMath:
        return PortableMath(library_sources())


def _stored(task: Task) -> Expectation:
    verdicts = tuple(
        Verdict("unjudged", reason="no result is stored") if results is None else Verdict("judged", results)
        for results in task.expected or ()
    )
    return Expectation(verdicts, seconds=_SECONDS_IF_STORED)
