"""One kernel on its way through the judge: the job for a target, and the ruling on what came back."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ..oracles.case import Input, Operand, Result
from ..oracles.compare import compare
from ..oracles.dtypes import BY_NUMPY_NAME, DType
from ..oracles.printer import print_program
from ..oracles.tree import Function
from .expectations import Expectation
from .outcomes import Judgement, Outcome, Ruling, Trouble
from .targets import Target
from .tasks import Task
from .workers.memory import Staged, View, array_in, stage, stray_offset
from .workers.native import Answer, Job, Run, Signature

# Native code that takes this many times as long as CPython did is not going to end.
_SLOWDOWN_ALLOWED = 3


class Hearing:
    def __init__(self, task: Task, targets: Sequence[Target], expectations: Mapping[str, Expectation]) -> None:
        self.targets = targets
        self._expectations = expectations
        self._rulings: dict[Target, Ruling] = {}
        self._refusal = task.refusal
        case = task.case
        if case is None:
            self._source, self._export, self._signature = task.source or "", None, Signature()
        else:
            self._source = print_program(case.program) if task.source is None else task.source
            self._export, self._signature = task.export or case.entry, _signature(case.function)
        self._staged = [stage(given) for given in case.inputs] if case else []
        self._sizes = [_inputs_in(case.function, given) for given in case.inputs] if case else []
        # Targets mostly leave the very same memory behind, which then needs no second look.
        self._agreed: dict[tuple[int, int], tuple[Answer, int]] = {}

    def job(self, target: Target, patience: float) -> Job | None:
        """None if the oracle has nothing to compare with."""
        expectation = self._expectations[target.math]
        if expectation.problem:
            self._rulings[target] = Ruling(Outcome.UNJUDGED, expectation.problem)
            return None
        calls = tuple(self._staged[index] for index in _judged(expectation))
        seconds = patience * (target.run_seconds + _SLOWDOWN_ALLOWED * expectation.seconds)
        return Job(self._source, self._export, self._signature, calls, seconds)

    def record(self, target: Target, run: Run) -> None:
        self._rulings[target] = self._rule(self._expectations[target.math], run)

    def judgement(self) -> Judgement:
        speakers: dict[str, Target] = {}
        for target in sorted(self.targets, key=lambda target: not self._rulings[target].outcome.failed):
            speakers.setdefault(target.name, target)
        rulings = {target.name: self._rulings[speakers[target.name]] for target in self.targets}
        first = self._expectations[self.targets[0].math]
        results = tuple(result for verdict in first.verdicts for result in verdict.results)
        return Judgement(rulings, speakers, results, first.executed)

    def _rule(self, expectation: Expectation, run: Run) -> Ruling:
        if self._export is None:
            return _rule_on_refusal(self._refusal, run.trouble)
        judged = _judged(expectation)
        unjudged: Counter[str] = Counter()
        for verdict, size in zip(expectation.verdicts, self._sizes, strict=True):
            if not verdict.judged:
                unjudged[verdict.reason] += size
        if (trouble := run.trouble) is not None:
            ruling = Ruling(trouble.outcome, trouble.detail, trouble.culprit)
            if trouble.outcome is Outcome.UNJUDGED:
                unjudged[trouble.detail] += sum(self._sizes[index] for index in judged)
                return replace(ruling, unjudged=unjudged)
            if run.stopped_at is None or not judged:
                return ruling
            index = judged[run.stopped_at]
            return replace(ruling, input_index=index, expected=expectation.verdicts[index].results, unjudged=unjudged)

        failure, answered, comparisons = None, 0, 0
        for index, answer in zip(judged, run.answers, strict=True):
            if isinstance(answer, Trouble):
                unjudged[answer.detail] += self._sizes[index]
                continue
            compared, fault = self._examine(expectation, index, answer)
            failure, answered, comparisons = failure or fault, answered + self._sizes[index], comparisons + compared
        if not answered and not failure:
            reason = unjudged.most_common(1)[0][0] if unjudged else "it has no inputs"
            return Ruling(Outcome.UNJUDGED, reason, unjudged=unjudged)
        return replace(failure or Ruling(Outcome.AGREED), judged=answered, unjudged=unjudged, comparisons=comparisons)

    def _examine(self, expectation: Expectation, index: int, answer: Answer) -> tuple[int, Ruling | None]:
        """How many elements were compared, and what is wrong with the answer."""
        key = (id(expectation), index)
        if (seen := self._agreed.get(key)) and seen[0] == answer:
            return seen[1], None
        staged, expected = self._staged[index], expectation.verdicts[index].results
        writable = self._writable(staged)
        got = tuple(
            Result(BY_NUMPY_NAME[view[0]], view[1], array_in(answer.image, view).tobytes()) for view in writable
        )
        if answer.returned is not None:
            name, data = answer.returned
            if name not in BY_NUMPY_NAME:
                return 0, Ruling(Outcome.WRONG_VALUE, f"it returned a value of type {name}", "", index, expected)
            got = (Result(BY_NUMPY_NAME[name], (), data), *got)
        if _forms(got) != _forms(expected):
            detail = f"it gave {_forms(got)} where {_forms(expected)} was expected"
            return 0, Ruling(Outcome.WRONG_VALUE, detail, "", index, expected)

        comparison = compare(expected, got)
        if stray := _stray_write(staged, answer, writable):
            outcome, detail = Outcome.STRAY_WRITE, stray
        elif not comparison.agrees:
            outcome, detail = Outcome.WRONG_VALUE, f"{comparison.differing} of {comparison.compared} elements differ"
        else:
            self._agreed[key] = (answer, comparison.compared)
            return comparison.compared, None
        return comparison.compared, Ruling(outcome, detail, "", index, expected, got, comparison.differences)

    def _writable(self, staged: Staged) -> tuple[View, ...]:
        if self._signature.is_ufunc:
            return staged.outputs
        return tuple(view for position, view in enumerate(staged.arguments) if position not in self._signature.scalars)


def _judged(expectation: Expectation) -> list[int]:
    return [index for index, verdict in enumerate(expectation.verdicts) if verdict.judged]


def _inputs_in(function: Function, call: Input) -> int:
    """A call of a ufunc has an input for each of its outer elements, and so an empty call has none."""
    if not call.outputs:
        return 1
    shape, core = call.outputs[0].shape, function.layout.outputs[0] if function.layout else ()
    return math.prod(shape[: len(shape) - len(core)])


def _forms(results: tuple[Result, ...]) -> list[tuple[DType, tuple[int, ...]]]:
    return [(result.dtype, result.shape) for result in results]


def _signature(function: Function) -> Signature:
    if function.kind != "plain":
        return Signature()
    scalars = tuple(position for position, param in enumerate(function.params) if isinstance(param.type, DType))
    return Signature(False, scalars, tuple(param.name for param in function.params if param.kind == "keyword"))


def _rule_on_refusal(code: str | None, trouble: Trouble | None) -> Ruling:
    if trouble is None:
        return Ruling(Outcome.WRONGLY_ACCEPTED, f"it was accepted, but must be refused with {code}")
    if trouble.outcome is not Outcome.WRONGLY_REFUSED:
        return Ruling(trouble.outcome, trouble.detail, trouble.culprit)
    if code in trouble.codes:
        return Ruling(Outcome.AGREED)
    return Ruling(Outcome.WRONGLY_REFUSED, f"it was refused, but not with {code}\n{trouble.detail}")


def _stray_write(staged: Staged, answer: Answer, writable: tuple[View, ...]) -> str:
    """Where memory changed that should not have; empty if none did."""
    if not answer.margins_intact:
        return "it wrote far outside every array"
    offset = stray_offset(staged.image, answer.image, writable)
    if offset is None:
        return ""
    places = [(f"output {number}", view) for number, view in enumerate(staged.outputs)]
    places += [(f"argument {number}", view) for number, view in enumerate(staged.arguments)]
    return min((_relative_place(offset, name, view) for name, view in places), key=lambda place: place[0])[1]


def _relative_place(offset: int, name: str, view: View) -> tuple[int, str]:
    """How far a byte lies from an array, and the same in words."""
    dtype, shape, start, strides = view
    low, high = Operand(BY_NUMPY_NAME[dtype], shape, strides, 0, start).span()
    if offset < low:
        return low - offset, f"it wrote at byte {offset - low}, before the start of {name}"
    if offset >= high:
        return offset - high + 1, f"it wrote at byte {offset - high} past the end of {name}"
    if name.startswith("output"):
        return 0, f"it wrote between the elements of {name}"
    return 0, f"it changed the memory of {name}"
