"""Makes one kernel's job for each target, and compares the target's results with the oracle's."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ...oracles.case import Case, Operand, OracleVerdict, Result
from ...oracles.compare import compare, differing_positions
from ...oracles.dtypes import BY_NUMPY_NAME, DType
from ...oracles.elements import outer_shape
from ...oracles.printer import print_program
from ...oracles.reach import can_print
from ..targets import Target
from ..targets.base import dialect_of
from ..targets.memory import CallImage, View, array_in, stage, stray_offset
from ..targets.outcomes import Outcome, Trouble
from ..targets.pass_counts import PassActivity, on_any_target
from ..workers.native import Answer, Job, Run, Signature
from .expectations import Expectation
from .tasks import Task
from .verdicts import Judgement, Verdict

# Native code that takes this many times as long as CPython did is not going to end.
_SLOWDOWN_ALLOWED = 3


class KernelComparison:
    """One kernel's comparison: ask for each target's `job`, `record` its run, and then take the `judgement`."""

    def __init__(self, task: Task, targets: Sequence[Target], expectations: Mapping[Target, Expectation]) -> None:
        self.targets = targets
        self._expectations = expectations
        self._verdicts: dict[Target, Verdict] = {}
        self._passes: list[PassActivity] = []
        self._refusal = task.refusal
        case = task.case
        if case is None:
            self._source, self._export, self._signature = task.source or "", None, Signature()
        else:
            self._source = print_program(case.program) if task.source is None else task.source
            self._export, self._signature = task.export or case.entry, _signature(case)
        self._inputs = case.inputs if case else ()
        self._staged: dict[int, CallImage] = {}
        # A call of a ufunc has an input for each of its outer elements, and so an empty call has none.
        self._sizes = [math.prod(outer_shape(case.function, given)) for given in case.inputs] if case else []
        # Targets mostly leave the very same memory behind, which is then compared only once.
        self._agreed: dict[tuple[int, int], tuple[Answer, int]] = {}

    def job(self, target: Target, run_seconds: float, patience: float, coverage: bool = False) -> Job | None:
        """Returns the target's job, or records a verdict and returns None if there is nothing to compare with."""
        expectation = self._expectations[target]
        if expectation.problem or expectation.lacking:
            outcome = Outcome.UNSUPPORTED if expectation.lacking else Outcome.UNJUDGED
            self._verdicts[target] = Verdict(outcome, expectation.problem or expectation.lacking)
            return None
        calls = tuple(self._call(expectation, index) for index in _judged(expectation))
        if not calls and self._inputs and dialect_of(target):
            # With no call to judge, it is not compiled: that may take seconds, and would show little.
            self._verdicts[target] = self._verdict_on(expectation, Run())
            return None
        seconds = patience * (run_seconds + _SLOWDOWN_ALLOWED * expectation.seconds)
        # Counting adds a store to the code, so a user's own file is left as it is.
        counts_passes = coverage and isinstance(self._source, str)
        return Job(self._source, self._export, self._signature, calls, seconds, counts_passes)

    def record(self, target: Target, run: Run) -> None:
        if self._export is None:
            self._verdicts[target] = _verdict_on_refusal(None if dialect_of(target) else self._refusal, run.trouble)
        else:
            self._verdicts[target] = self._verdict_on(self._expectations[target], run)
            self._passes.append(run.passes)

    @property
    def oracle(self) -> Sequence[OracleVerdict]:
        return self._expectations[self.targets[0]].verdicts

    def judgement(self) -> Judgement:
        reported: dict[str, Target] = {}
        for target in sorted(self.targets, key=lambda target: not self._verdicts[target].outcome.failed):
            reported.setdefault(target.name, target)
        verdicts = {target.name: self._verdicts[reported[target.name]] for target in self.targets}
        first = self._expectations[self.targets[0]]
        results = tuple(result for oracle_verdict in first.verdicts for result in oracle_verdict.results)
        return Judgement(verdicts, reported, results, first.executed, on_any_target(self._passes))

    def _call(self, expectation: Expectation, index: int) -> CallImage:
        given = (expectation.inputs or self._inputs)[index]
        if id(given) not in self._staged:
            self._staged[id(given)] = stage(given)
        return self._staged[id(given)]

    def _verdict_on(self, expectation: Expectation, run: Run) -> Verdict:
        judged = _judged(expectation)
        unjudged: Counter[str] = Counter()
        sizes = [size - len(each.unpromised) for each, size in zip(expectation.verdicts, self._sizes, strict=True)]
        for oracle_verdict, size in zip(expectation.verdicts, sizes, strict=True):
            unjudged.update(reason for _, reason in oracle_verdict.unpromised)
            if not oracle_verdict.judged:
                unjudged[oracle_verdict.reason] += size
        if (trouble := run.trouble) is not None:
            verdict = Verdict(trouble.outcome, trouble.detail, trouble.culprit)
            if trouble.outcome is Outcome.UNJUDGED:
                unjudged[trouble.detail] += sum(sizes[index] for index in judged)
                return replace(verdict, unjudged=unjudged)
            if run.stopped_at is None or not judged:
                return verdict
            index = judged[run.stopped_at]
            return replace(verdict, input_index=index, expected=expectation.verdicts[index].results, unjudged=unjudged)

        faults, answered, comparisons = [], 0, 0
        for index, answer in zip(judged, run.answers, strict=True):
            if isinstance(answer, Trouble):
                unjudged[answer.detail] += sizes[index]
                continue
            compared, fault = self._examine(expectation, index, answer)
            answered, comparisons = answered + sizes[index], comparisons + compared
            if fault:
                faults.append(replace(fault, failed=fault.failed or sizes[index]))
        if not answered and not faults:
            reason = unjudged.most_common(1)[0][0] if unjudged else "it has no inputs"
            return Verdict(Outcome.UNJUDGED, reason, unjudged=unjudged)
        worst, *others = sorted(faults, key=lambda fault: fault.only_zero_sign) or [Verdict(Outcome.AGREED)]
        counts = {"judged": answered, "failed": sum(fault.failed for fault in faults), "comparisons": comparisons}
        unanswered = frozenset(n for n, answer in zip(judged, run.answers, strict=True) if isinstance(answer, Trouble))
        return replace(worst, unjudged=unjudged, unanswered=unanswered, others=tuple(others), **counts)

    def _examine(self, expectation: Expectation, index: int, answer: Answer) -> tuple[int, Verdict | None]:
        """Returns how many elements were compared, and the failing verdict, or None if the answer is right."""
        key = (id(expectation), index)
        if (seen := self._agreed.get(key)) and seen[0] == answer:
            return seen[1], None
        staged, expected = self._call(expectation, index), expectation.verdicts[index].results
        writable = self._writable(staged)
        got = tuple(
            Result(BY_NUMPY_NAME[view[0]], view[1], array_in(answer.image, view).tobytes()) for view in writable
        )
        if answer.returned is not None:
            name, data = answer.returned
            if name not in BY_NUMPY_NAME:
                return 0, Verdict(Outcome.WRONG_VALUE, f"it returned a value of type {name}", "", index, expected)
            got = (Result(BY_NUMPY_NAME[name], (), data), *got)
        if self._signature.can_print:
            # A wrong array says more than wrong text, which is told by line and not by byte.
            text = expected[-1].text()
            if answer.printed != text and _forms(got) == _forms(expected[:-1]) and compare(expected[:-1], got).agrees:
                return 0, Verdict(Outcome.WRONG_VALUE, _misprint(text, answer.printed), "", index, expected)
            got += (replace(expected[-1], written=None if answer.printed == text else bytes(len(expected[-1].data))),)
        if _forms(got) != _forms(expected):
            detail = f"it gave {_forms(got)} where {_forms(expected)} was expected"
            return 0, Verdict(Outcome.WRONG_VALUE, detail, "", index, expected)

        comparison = compare(expected, got)
        if stray := _stray_write(staged, answer, writable):
            fault = Verdict(Outcome.STRAY_WRITE, stray, "", index, expected, got, comparison.differences)
            return comparison.compared, fault
        if comparison.agrees:
            self._agreed[key] = (answer, comparison.compared)
            return comparison.compared, None
        detail = f"{comparison.differing} of {comparison.compared} elements differ"
        worse = compare(list(map(_without_equal_numbers, expected, got)), got).differences
        fault = Verdict(Outcome.WRONG_VALUE, detail, "", index, expected, got, worse or comparison.differences)
        failed = _wrong_outer_elements(expected, got, self._sizes[index])
        return comparison.compared, replace(fault, failed=failed, only_zero_sign=not worse)

    def _writable(self, staged: CallImage) -> tuple[View, ...]:
        if self._signature.is_ufunc:
            return staged.outputs
        return tuple(view for position, view in enumerate(staged.arguments) if position not in self._signature.scalars)


def _judged(expectation: Expectation) -> list[int]:
    return [index for index, oracle_verdict in enumerate(expectation.verdicts) if oracle_verdict.judged]


def _without_equal_numbers(expected: Result, got: Result) -> Result:
    """`expected`, with the elements that differ from `got` only in the sign of a zero masked out."""
    right, other = (np.frombuffer(side.data, expected.dtype.part.numpy_name) for side in (expected, got))
    if not expected.dtype.part.is_float:
        return expected
    with np.errstate(invalid="ignore"):
        unequal = (right != other) & ~(np.isnan(right) & np.isnan(other))
    unequal = unequal[0::2] | unequal[1::2] if expected.dtype.is_complex else unequal
    written = unequal if expected.written is None else unequal & np.frombuffer(expected.written, bool)
    return replace(expected, written=written.tobytes())


def _wrong_outer_elements(expected: Sequence[Result], got: Sequence[Result], count: int) -> int:
    """How many of a call's `count` outer elements have a wrong result."""
    wrong: set[int] = set()
    for right, other in zip(expected, got, strict=True):
        wrong.update((differing_positions(right, other) * count // max(1, math.prod(right.shape))).tolist())
    return len(wrong)


def _forms(results: tuple[Result, ...]) -> list[tuple[DType, tuple[int, ...]]]:
    return [(result.dtype, result.shape) for result in results]


def _signature(case: Case) -> Signature:
    function = case.function
    if function.is_ufunc:
        return Signature()
    scalars = tuple(position for position, param in enumerate(function.params) if isinstance(param.type, DType))
    keywords = tuple(param.name for param in function.params if param.kind == "keyword")
    return Signature(False, scalars, keywords, can_print(case.program, case.entry))


def _misprint(expected: str, got: str) -> str:
    """Describes the first line in which two texts differ."""
    lines = itertools.zip_longest(expected.splitlines(keepends=True), got.splitlines(keepends=True), fillvalue="")
    number, (right, wrong) = next((number, pair) for number, pair in enumerate(lines, 1) if pair[0] != pair[1])
    return f"printed line {number}: expected {right!r}, got {wrong!r}"


def _verdict_on_refusal(code: str | None, trouble: Trouble | None) -> Verdict:
    """Returns the verdict on an invalid program that must be refused with `code`, or with any if that is None."""
    if trouble is None:
        return Verdict(Outcome.WRONGLY_ACCEPTED, "it was accepted, but must be refused" + f" with {code}" * bool(code))
    if trouble.outcome is not Outcome.WRONGLY_REFUSED:
        return Verdict(trouble.outcome, trouble.detail, trouble.culprit)
    if code is None or code in trouble.codes:
        return Verdict(Outcome.AGREED)
    return Verdict(Outcome.WRONGLY_REFUSED, f"it was refused, but not with {code}\n{trouble.detail}")


def _stray_write(staged: CallImage, answer: Answer, writable: tuple[View, ...]) -> str:
    """Describes where the call wrote outside its writable arrays, or returns "" if it did not."""
    if not answer.margins_intact:
        return "it wrote far outside every array"
    offset = stray_offset(staged.image, answer.image, writable)
    if offset is None:
        return ""
    places = [(f"output {number}", view) for number, view in enumerate(staged.outputs)]
    places += [(f"argument {number}", view) for number, view in enumerate(staged.arguments)]
    return min((_relative_place(offset, name, view) for name, view in places), key=lambda place: place[0])[1]


def _relative_place(offset: int, name: str, view: View) -> tuple[int, str]:
    """Returns a stray byte's distance from an array, and a message that says where it lies."""
    dtype, shape, start, strides = view
    low, high = Operand(BY_NUMPY_NAME[dtype], shape, strides, 0, start).span()
    if offset < low:
        return low - offset, f"it wrote at byte {offset - low}, before the start of {name}"
    if offset >= high:
        return offset - high + 1, f"it wrote at byte {offset - high} past the end of {name}"
    if name.startswith("output"):
        return 0, f"it wrote between the elements of {name}"
    return 0, f"it changed the memory of {name}"
