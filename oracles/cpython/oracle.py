"""Gives the verdict on each input of a kernel."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..case import Case, Input, OracleVerdict, Result
from ..checker import Checked, check
from ..elements import masked
from ..errors import CaseError, KernelError
from ..nesting import deep_recursion
from ..reach import can_print
from ..tree import Program
from .calls import call
from .emitter import Emitter
from .gaps import Gap
from .meanings import MEANINGS
from .operations import Compute, MathMode
from .probes import Coverage, Event, Trace
from .program import ProgramTranslator
from .runtime import Invalid, Meter, Unjudged, Unpromised
from .workgroups.launching import Launcher

STEP_LIMIT = 200_000
# The step limit is for operands of up to this many elements, and grows in proportion for larger ones.
_ELEMENTS_WITHIN_LIMIT = 128


class Oracle:
    """One function, translated once and run on any number of inputs. Raises KernelError if the program is invalid.

    A step is a loop iteration or a call; a call of the math library counts as several. The limits are for each input.
    `meaning` names one of the wrong meanings. `checked` saves checking the program again. An outer element that meets
    one of the `gaps` gets no result; a constant that meets one raises Unpromised.
    """

    def __init__(
        self,
        program: Program,
        entry: str,
        math: MathMode,
        *,
        meaning: str | None = None,
        step_limit: int = STEP_LIMIT,
        depth_limit: int = 200,
        trace: bool = False,
        coverage: bool = False,
        checked: Checked | None = None,
        gaps: Sequence[Gap] = (),
    ) -> None:
        checked = checked or check(program)
        if entry not in checked.entries:
            raise KernelError("PP502", f"there is no function {entry}")
        self._instance = checked.entries[entry]
        self._meaning = MEANINGS[meaning] if meaning else None
        self._trace = Trace()
        self._coverage = Coverage()
        probes = self._trace if trace else None, self._coverage if coverage else None
        emit = Emitter(math, self._meaning, *probes, gaps)
        self._step_limit = step_limit
        self._meter = Meter(emit.names, depth_limit)
        function = checked.functions[entry]
        launched = entry if function.kind == "workgroup" else None
        if entry in checked.needing_a_launch and not launched:
            raise KernelError("PP900", f"{entry} can only be called from a workgroup kernel")
        translator = ProgramTranslator(checked, emit, metered=True, launched=launched)
        self._compute = translator.function(entry)
        self._launcher = None
        if launched:
            self._launcher = Launcher(translator, self._compute, self._instance, self._meter, can_print(program, entry))
        self.shared_shapes = [array.shape for array in translator.shared]
        # For each outer element of the current run, the gap that it met, if any.
        self._met: list[str] = []
        if gaps and function.is_ufunc:
            self._compute = _noting_gaps(self._compute, self._met)
        # False if the verdicts are the same in both math modes.
        self.uses_math = emit.uses_math
        # False if the wrong meaning has nothing to change in this function.
        self.affected = emit.affected or bool(self._meaning and self._meaning.misread)

    @deep_recursion()
    def run(self, given: Input, most_steps: int | None = None) -> OracleVerdict:
        """The verdict on one input; CaseError if it does not fit the function. `most_steps` lowers the step limit."""
        meter = self._meter
        invocations = given.launch.invocations if given.launch else 0
        largest = max([_ELEMENTS_WITHIN_LIMIT, invocations, *(operand.size for operand in given.operands)])
        limit = self._step_limit * largest // _ELEMENTS_WITHIN_LIMIT
        meter.reset(limit if most_steps is None else min(limit, most_steps))
        self._trace.events.clear()
        self._coverage.hits.clear()
        self._met.clear()
        try:
            results, sources = self._call_wrongly(given) if self._meaning else self._call(given)
        except Invalid as error:
            return OracleVerdict(
                "invalid", (), str(error), meter.steps, meter.depth, hazard=error.hazard, unwritten=error.unwritten
            )
        except IndexError:
            return OracleVerdict("invalid", (), "an index is out of range", meter.steps, meter.depth)
        except Unjudged as error:
            return OracleVerdict("unjudged", (), str(error), meter.steps, meter.depth)
        met = [self._met[source] for source in sources] if sources and self._met else self._met
        unpromised = tuple((position, reason) for position, reason in enumerate(met) if reason)
        if unpromised and all(met):
            return OracleVerdict("unjudged", (), met[0], meter.steps, meter.depth, unpromised)
        if unpromised:
            results = tuple(masked(result, len(met), dict(unpromised)) for result in results)
        self._coverage.confirmed |= self._coverage.hits
        reuse = len(sources) / (max(sources) + 1) if sources else 1.0
        return OracleVerdict("judged", results, "", meter.steps, meter.depth, unpromised, reuse)

    def trace(self, given: Input, most_steps: int | None = None) -> list[Event]:
        """The events of one run in order, as far as it got. Needs `trace=True`."""
        self.run(given, most_steps)
        return list(self._trace.events)

    def executed(self) -> set[tuple[str, str]]:
        """The (operation, type) pairs that the judged inputs have run so far. Needs `coverage=True`."""
        return self._coverage.executed()

    def entered(self) -> set[int]:
        """The straight-line regions with operations that the latest run entered, by number. Needs `coverage=True`."""
        return {region for region in self._coverage.hits if self._coverage.regions[region]}

    def _call(self, given: Input) -> tuple[tuple[Result, ...], list[int] | None]:
        if self._launcher:
            return self._launcher.results(given), None
        return call(self._compute, self._instance, given)

    def _call_wrongly(self, given: Input) -> tuple[tuple[Result, ...], list[int] | None]:
        if self._meaning and self._meaning.misread:
            given = self._meaning.misread(given)
        try:
            with np.errstate(all="ignore"):
                return self._call(given)
        except CaseError:
            raise
        except (ArithmeticError, ValueError, struct.error) as error:
            raise Unjudged(f"this meaning gives no result: {error}") from error


def _noting_gaps(compute: Compute, met: list[str]) -> Compute:
    def element(*arguments: Any) -> Any:
        met.append("")
        try:
            return compute(*arguments)
        except Unpromised as gap:
            met[-1] = str(gap)
            return None

    return element


def judge(case: Case, math: MathMode, **options: Any) -> tuple[OracleVerdict, ...]:
    """The verdict on each input. The options are those of Oracle."""
    oracle = Oracle(case.program, case.entry, math, **options)
    return tuple(oracle.run(given) for given in case.inputs)
