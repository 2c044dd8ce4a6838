"""Runs the probes on a target, and sorts what it gets wrong.

Only a clean refusal shows that a compiler lacks something. Whether a wrong result is by design, no probe can tell.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from ....generators.features import layout_features
from ....generators.features.steering import runs_into
from ....generators.traits import program_features
from ....oracles.compare import decimal
from ....oracles.dtypes import DTYPES, DType
from ...errors import Unavailable
from ...judge import Judge
from ...judge.verdicts import Verdict
from ...targets.base import BaseTarget
from ...targets.dialect import Dialect
from ...targets.outcomes import Outcome
from .probes import KIND_PATTERNS, Probe, construct_probes, entry_probes, layout_probes, operation_probes

_KINDS = ("vectorize", "plain", "guvectorize")
_BATCH = 32


@dataclass(frozen=True)
class Departure:
    """A gap in which some operations are wrong, though they are right outside it. `others` are right in it too."""

    gap: str
    operations: list[str]
    others: list[str]
    example: str


@dataclass
class Survey:
    """What the probes showed. `lacks`, `failures` and `unjudged` give a reason for each feature.

    `kept` are the gaps in which every probe agreed. `skipped` counts the probes that needed what it lacks or fails at.
    """

    lacks: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    unjudged: dict[str, str] = field(default_factory=dict)
    departures: list[Departure] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    probes: int = 0
    skipped: int = 0

    def rules_out(self, probe: Probe) -> bool:
        """Whether a probe has a feature that the compiler has been seen to lack, or to get wrong."""
        case = probe.case
        features = program_features(case.program) | layout_features(case.inputs[0], case.function)
        return runs_into(features, frozenset(frozenset(item.split()) for item in (*self.lacks, *self.failures)))

    def record(self, feature: str, probe: Probe, verdict: Verdict) -> None:
        if _is_refused(verdict):
            self.lacks[feature] = verdict.headline or next(iter(verdict.unjudged))
        elif verdict.outcome.failed:
            self.failures[feature] = _example(probe, verdict)
        elif verdict.outcome is Outcome.UNJUDGED:
            self.unjudged[feature] = verdict.headline


def survey(judge: Judge, target: BaseTarget, on_progress: Callable[[int], None] = lambda _: None) -> Survey:
    """Probes a target as if it had the whole language, whatever its own dialect says."""
    target, found = copy.copy(target), Survey()
    object.__setattr__(target, "dialect", Dialect())

    def run(probes: Iterable[Probe]) -> list[tuple[Probe, Verdict]]:
        everything = list(probes)
        wanted = [probe for probe in everything if not found.rules_out(probe)]
        found.skipped += len(everything) - len(wanted)
        verdicts: list[Verdict] = []
        for start in range(0, len(wanted), _BATCH):
            cases = [probe.case for probe in wanted[start : start + _BATCH]]
            verdicts += [judgement.verdicts[target.name] for judgement in judge.judge(cases, [target])]
            found.probes += len(cases)
            on_progress(found.probes)
        return list(zip(wanted, verdicts, strict=True))

    working = _record_entries(found, run(entry_probes()))
    kinds = [kind for kind in _KINDS if working[kind]]
    if not kinds or kinds == ["guvectorize"]:
        reason = next(iter((found.failures | found.lacks | found.unjudged).values()))
        raise Unavailable(f"{target.name} runs no function of scalars, so it cannot be probed further: {reason}")
    # The widest type of each kind stands for the others.
    dtypes = list({dtype.kind: dtype for dtype in working[kinds[0]]}.values())
    base = min(dtypes, key=lambda dtype: "ifucb".index(dtype.kind))
    _record_operations(found, run(operation_probes(kinds[0], dtypes)))
    array_kind = next((kind for kind in ("guvectorize", "plain") if kind in kinds), None)
    constructs = construct_probes(kinds[0], array_kind, base) if base.kind in "iuf" else ()
    for probes in (constructs, *(layout_probes(kind, base) for kind in kinds)):
        for probe, verdict in run(probes):
            if not found.rules_out(probe):
                found.record(probe.feature, probe, verdict)
    found.lacks = _merged(found.lacks)
    return found


def _record_entries(found: Survey, results: Sequence[tuple[Probe, Verdict]]) -> dict[str, list[DType]]:
    """Records the kinds and types that do not work, and returns the types that do in each kind."""
    by_feature = {probe.feature: (probe, verdict) for probe, verdict in results}
    table = {(kind, dtype): by_feature[f"kind:{kind} type:{dtype}"] for kind in _KINDS for dtype in DTYPES}
    working = {kind: [dtype for dtype in DTYPES if table[kind, dtype][1].passes] for kind in _KINDS}
    kinds = [kind for kind in _KINDS if working[kind]]
    dtypes = [dtype for dtype in DTYPES if any(dtype in own for own in working.values())]
    for kind in _KINDS:
        if not working[kind]:
            found.record(f"kind:{kind}", *table[kind, (dtypes or DTYPES)[-1]])
    for dtype in DTYPES if kinds else ():
        if dtype not in dtypes:
            found.record(f"type:{dtype}", *table[kinds[0], dtype])
        for kind in kinds if dtype in dtypes else ():
            found.record(f"kind:{kind} type:{dtype}", *table[kind, dtype])
    return working


def _record_operations(found: Survey, results: Sequence[tuple[Probe, Verdict]]) -> None:
    """Records the operations that it lacks or gets wrong, and the gaps in which it is wrong only there."""
    for probe, verdict in results:
        # What it does not compile has no gaps.
        if not probe.gap or _is_refused(verdict) or (verdict.outcome.failed and verdict.input_index is None):
            found.record(probe.feature, probe, verdict)
    settled = found.lacks | found.failures
    in_gaps = [(probe, verdict) for probe, verdict in results if probe.gap and probe.feature not in settled]
    for gap in dict.fromkeys(probe.gap for probe, _ in in_gaps):
        tried = [(probe, verdict) for probe, verdict in in_gaps if probe.gap == gap and verdict.outcome.judged]
        if wrong := [(probe, verdict) for probe, verdict in tried if verdict.outcome.failed]:
            operations = list(dict.fromkeys(probe.operation for probe, _ in wrong))
            others = list(dict.fromkeys(probe.operation for probe, _ in tried if probe.operation not in operations))
            found.departures.append(Departure(gap, operations, others, _example(*wrong[0])))
        elif tried:
            found.kept.append(gap)


def _is_refused(verdict: Verdict) -> bool:
    """Whether the target said that it does not take the kernel, or any of its inputs."""
    return verdict.outcome is Outcome.UNSUPPORTED or bool(verdict.outcome is Outcome.UNJUDGED and verdict.unanswered)


def _merged(lacks: dict[str, str]) -> dict[str, str]:
    """Writes `op:min:*` for an operation that it lacks at all the kinds of number that it could have."""
    merged = {}
    for feature, reason in lacks.items():
        stem = feature.rpartition(":")[0]
        is_general = stem.startswith("op:") and all(f"{stem}:{KIND_PATTERNS[kind]}" in lacks for kind in "biufc")
        merged.setdefault(f"{stem}:*" if is_general else feature, reason)
    return merged


def _example(probe: Probe, verdict: Verdict) -> str:
    if verdict.outcome is not Outcome.WRONG_VALUE or not verdict.differences or not probe.operation:
        return f"{probe.text}: {verdict.outcome}, {verdict.headline}"
    first, given = verdict.differences[0], probe.case.inputs[verdict.input_index or 0]
    values = [decimal(each.dtype, each.view(given.buffers)[first.index].tobytes()) for each in given.arguments]
    got, expected = decimal(first.dtype, first.got), decimal(first.dtype, first.expected)
    return f"{probe.text} gives {got}, not {expected}, for {' and '.join(values)}"
