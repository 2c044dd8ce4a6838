"""A campaign's counts. Their size does not grow with the number of kernels."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, fields
from typing import Any, get_args

from msgspec import ValidationError, convert

from ..judge.verdicts import Judgement, Verdict
from ..targets.outcomes import Outcome

COLUMNS = ("agreed", "failed", "unsupported", "unjudged")
UNCOMPILED = "uncompiled"  # no column: those of the failed that never ran
_FAILURES_TO_COMPILE = (Outcome.COMPILER_CRASH, Outcome.INVALID_OUTPUT, Outcome.WRONGLY_REFUSED)
_REASON_WIDTH = 110


@dataclass(slots=True)
class TargetTally:
    """A target's counts: `kernels` by column, `inputs` by "judged" or "unjudged", `coverage` by operation and type."""

    kernels: Counter[str] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    kernel_reasons: Counter[str] = field(default_factory=Counter)
    input_reasons: Counter[str] = field(default_factory=Counter)
    coverage: Counter[tuple[str, str]] = field(default_factory=Counter)

    def count(self, verdict: Verdict, executed: frozenset[tuple[str, str]]) -> None:
        self.kernels[column_of(verdict.outcome)] += 1
        self.kernels[UNCOMPILED] += verdict.outcome in _FAILURES_TO_COMPILE
        self.inputs.update(judged=verdict.judged, unjudged=sum(verdict.unjudged.values()))
        for reason, inputs in verdict.unjudged.items():
            self.input_reasons[_general(reason)] += inputs
        if not verdict.outcome.judged:
            self.kernel_reasons[_general(verdict.detail)] += 1
        if verdict.judged:
            self.coverage.update(executed)

    def add(self, other: TargetTally) -> None:
        for item in fields(self):
            getattr(self, item.name).update(getattr(other, item.name))

    def to_json(self) -> dict[str, Any]:
        counts = {item.name: getattr(self, item.name) for item in fields(self)}
        return counts | {"coverage": [[*cell, kernels] for cell, kernels in self.coverage.items()]}

    @property
    def judged_anything(self) -> bool:
        return self.kernels["agreed"] + self.kernels["failed"] > 0


@dataclass(slots=True)
class Tally:
    """A campaign's counts. Of `outputs` elements that the oracle gave, `degenerate` were NaN, infinite or zero."""

    kernels: int = 0
    comparisons: int = 0
    outputs: int = 0
    degenerate: int = 0
    targets: defaultdict[str, TargetTally] = field(default_factory=lambda: defaultdict(TargetTally))
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    notes: Counter[str] = field(default_factory=Counter)

    def count(self, judgement: Judgement) -> None:
        self.kernels += 1
        for name, verdict in judgement.verdicts.items():
            self.comparisons += verdict.comparisons
            self.targets[name].count(verdict, judgement.executed)

    def add(self, other: Tally) -> None:
        self.kernels += other.kernels
        self.comparisons += other.comparisons
        self.outputs += other.outputs
        self.degenerate += other.degenerate
        self.notes.update(other.notes)
        for name, tally in other.targets.items():
            self.targets[name].add(tally)
        for phase, seconds in other.seconds.items():
            self.seconds[phase] += seconds

    def to_json(self) -> dict[str, Any]:
        counts = {item.name: getattr(self, item.name) for item in fields(self)}
        return counts | {"targets": {name: tally.to_json() for name, tally in self.targets.items()}}


def decode_counts(kind: Any, value: Any) -> Any:
    """The msgspec hook for the Counters and defaultdicts of a checkpoint."""
    try:
        if kind == Counter[tuple[str, str]]:
            rows = convert(value, list[tuple[str, str, int]])
            return Counter({(operation, types): kernels for operation, types, kernels in rows})
        if kind == Counter[str]:
            return Counter(convert(value, dict[str, int]))
        _, item = get_args(kind)
        return defaultdict(item, convert(value, dict[str, item], dec_hook=decode_counts))
    except ValidationError as error:
        raise TypeError(str(error)) from None  # so that msgspec adds the outer field's name


def column_of(outcome: Outcome) -> str:
    return "failed" if outcome.failed else outcome.value


def _general(reason: str) -> str:
    """Returns a reason's first line with N for its numbers, so that its instances are counted together."""
    return re.sub(r"(?<![\w,])-?\d+\b(?!,\d)", "N", reason.partition("\n")[0])[:_REASON_WIDTH]
