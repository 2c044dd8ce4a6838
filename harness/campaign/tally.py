"""A campaign's counts. Their size does not grow with the number of kernels."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, get_args

from msgspec import ValidationError, convert

from ..judge.verdicts import Judgement, Verdict
from ..targets.outcomes import Outcome
from ..workers.clock import PHASES, TOOLS
from ..workers.dispatch import KEEPS_HANGING

COLUMNS = ("agreed", "failed", "unsupported", "unjudged")
ALLOWED = "allowed"  # a column only where there are any: those whose rounding an option allows
UNCOMPILED = "uncompiled"  # no column: those of the failed that never ran
_FAILURES_TO_COMPILE = (Outcome.COMPILER_CRASH, Outcome.INVALID_OUTPUT, Outcome.WRONGLY_REFUSED)
_REASON_WIDTH = 110
_FEWEST_TO_BE_BROKEN = 8


@dataclass
class TargetTally:
    """A target's counts: `kernels` by column, `inputs` by "judged" or "unjudged", `coverage` by operation and type."""

    kernels: Counter[str] = field(default_factory=Counter)
    inputs: Counter[str] = field(default_factory=Counter)
    kernel_reasons: Counter[str] = field(default_factory=Counter)
    input_reasons: Counter[str] = field(default_factory=Counter)
    coverage: Counter[tuple[str, str]] = field(default_factory=Counter)

    def count(self, verdict: Verdict, executed: frozenset[tuple[str, str]]) -> None:
        self.kernels[ALLOWED if verdict.allowed else verdict.outcome.column] += 1
        self.kernels[UNCOMPILED] += verdict.outcome in _FAILURES_TO_COMPILE
        self.inputs.update(judged=verdict.judged, unjudged=sum(verdict.unjudged.values()))
        for reason, inputs in verdict.unjudged.items():
            self.input_reasons[_without_numbers(reason)] += inputs
        if not verdict.outcome.judged:
            self.kernel_reasons[_without_numbers(verdict.detail)] += 1
        if verdict.judged:
            self.coverage.update(executed)

    def add(self, other: TargetTally) -> None:
        for name, counts in vars(other).items():
            getattr(self, name).update(counts)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"coverage": [[*cell, kernels] for cell, kernels in self.coverage.items()]}

    def columns(self) -> dict[str, int]:
        return {column: self.kernels[column] for column in (*COLUMNS, *[ALLOWED] * bool(self.kernels[ALLOWED]))}

    def inputs_summary(self) -> dict[str, Any]:
        counts = {name: self.inputs[name] for name in ("judged", "unjudged")}
        return counts | {"reasons": dict(self.input_reasons.most_common())}


@dataclass
class Tally:
    """A campaign's counts. Of `outputs` elements that the oracle gave, `degenerate` were NaN, infinite or zero.

    `tools_in_explaining` is the part of the time for reducing and explaining that outside tools took. By pass, `passes`
    counts the kernels that it changed, `versioned` those that it gave a fast version of a loop, and `fast` those in
    which that ran.
    """

    kernels: int = 0
    comparisons: int = 0
    outputs: int = 0
    degenerate: int = 0
    targets: defaultdict[str, TargetTally] = field(default_factory=lambda: defaultdict(TargetTally))
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    notes: Counter[str] = field(default_factory=Counter)
    tools_in_explaining: float = 0.0
    passes: Counter[str] = field(default_factory=Counter)
    versioned: Counter[str] = field(default_factory=Counter)
    fast: Counter[str] = field(default_factory=Counter)

    def count(self, judgement: Judgement) -> None:
        self.kernels += 1
        self.passes.update({name: int(changed) for name, changed in judgement.passes.changed.items()})
        self.versioned.update(judgement.passes.ran.keys())
        self.fast.update(name for name, ran in judgement.passes.ran.items() if ran)
        for name, verdict in judgement.verdicts.items():
            self.comparisons += verdict.comparisons
            self.targets[name].count(verdict, judgement.executed)

    def add(self, other: Tally) -> None:
        self.kernels += other.kernels
        self.comparisons += other.comparisons
        self.outputs += other.outputs
        self.degenerate += other.degenerate
        self.tools_in_explaining += other.tools_in_explaining
        for name in ("notes", "passes", "versioned", "fast"):
            getattr(self, name).update(getattr(other, name))
        for name, tally in other.targets.items():
            self.targets[name].add(tally)
        for phase, seconds in other.seconds.items():
            self.seconds[phase] += seconds

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"targets": {name: tally.to_json() for name, tally in self.targets.items()}}

    def summary(self, asked: Sequence[str], seed: int | None, seconds: float) -> dict[str, Any]:
        """Returns the counts as --json gives them. The C oracle is listed apart unless it was asked for."""
        return {
            "seed": seed,
            "kernels": self.kernels,
            "comparisons": self.comparisons,
            "seconds": round(seconds, 2),
            "targets": {name: self.targets[name].columns() for name in asked},
            "oracles": {name: own.columns() for name, own in self.targets.items() if name not in asked},
            "inputs": {name: own.inputs_summary() for name, own in self.targets.items()},
            "kernel_reasons": {name: dict(own.kernel_reasons.most_common()) for name, own in self.targets.items()},
            "degenerate_share": round(self.degenerate / self.outputs, 4) if self.outputs else None,
            "cpu_seconds": {phase: round(self.seconds[phase], 2) for phase in PHASES},
            "notes": dict(self.notes),
            "passes": dict(self.passes),
            "fast_versions": {name: {"made": made, "ran": self.fast[name]} for name, made in self.versioned.items()},
        }

    @property
    def tools_share(self) -> float | None:
        """The share of all CPU time that outside tools took, whether to judge or to explain."""
        total = sum(self.seconds.values())
        return round((self.seconds[TOOLS] + self.tools_in_explaining) / total, 4) if total else None

    def idle_targets(self, asked: Sequence[str]) -> list[str]:
        """Returns a message for each target that judged nothing."""
        lines = []
        for name in asked:
            if not judged_among(self.targets[name].kernels):
                reasons = self.targets[name].kernel_reasons.most_common(1)
                lines.append(f"the target {name} judged nothing: {reasons[0][0] if reasons else 'allow it more time'}")
        return lines

    def abandoned_kernels(self) -> list[str]:
        """Returns a message for each target with kernels that were never run because others of their batch hung."""
        counts = {name: own.kernel_reasons[KEEPS_HANGING] for name, own in self.targets.items()}
        return [f"{name} kept hanging, so {count:,} kernels were not run" for name, count in counts.items() if count]

    def broken_targets(self, asked: Sequence[str]) -> dict[str, str]:
        """Returns a message for each target that compiled nothing. Its findings are about the tool, not a kernel."""
        counts = {name: self.targets[name].kernels for name in asked if not self.targets[name].inputs["judged"]}
        advice = "see its findings, and `samebits doctor`"
        return {
            name: f"the target {name} compiled none of its {kernels['failed']} kernels: {advice}"
            for name, kernels in counts.items()
            if _FEWEST_TO_BE_BROKEN <= kernels[UNCOMPILED] == kernels["failed"]
        }


def judged_among(columns: Mapping[str, int]) -> int:
    return columns["agreed"] + columns["failed"] + columns.get(ALLOWED, 0)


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


def _without_numbers(reason: str) -> str:
    """Returns a reason's first line with N for its numbers, so that its instances are counted together."""
    return re.sub(r"(?<![\w,])-?\d+\b(?!,\d)", "N", reason.partition("\n")[0])[:_REASON_WIDTH]
