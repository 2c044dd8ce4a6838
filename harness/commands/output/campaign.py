"""The end of a run: the closing tables, the JSON and the exit status."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from ....reports.findings import Finding, folder_of
from ...campaign.tally import COLUMNS, UNCOMPILED, Tally, TargetTally
from ...workers.clock import PHASES
from ...workers.dispatch import KEEPS_HANGING
from ..exits import Exit
from .tables import finding_json, plain_table

_REASONS_SHOWN = 4
_FEWEST_TO_BE_BROKEN = 8


def tally_json(tally: Tally, asked: Sequence[str], seed: int | None, seconds: float) -> dict[str, Any]:
    """Returns a run's counts as JSON. The C oracle is listed apart when it was not asked for as a target."""
    return {
        "seed": seed,
        "kernels": tally.kernels,
        "comparisons": tally.comparisons,
        "seconds": round(seconds, 2),
        "targets": {name: {column: tally.targets[name].kernels[column] for column in COLUMNS} for name in asked},
        "oracles": {
            name: {column: target.kernels[column] for column in COLUMNS}
            for name, target in tally.targets.items()
            if name not in asked
        },
        "inputs": {name: _inputs_json(target) for name, target in tally.targets.items()},
        "kernel_reasons": {name: dict(target.kernel_reasons.most_common()) for name, target in tally.targets.items()},
        "degenerate_share": round(tally.degenerate / tally.outputs, 4) if tally.outputs else None,
        "cpu_seconds": {phase: round(tally.seconds[phase], 2) for phase in PHASES},
        "notes": dict(tally.notes),
    }


def _inputs_json(target: TargetTally) -> dict[str, Any]:
    counts = {name: target.inputs[name] for name in ("judged", "unjudged")}
    return counts | {"reasons": dict(target.input_reasons.most_common())}


def findings_json(findings: Sequence[Finding], states: Mapping[str, str], out: Path) -> list[dict[str, Any]]:
    return [finding_json(item, folder_of(out, item.id)) | {"state": states[item.id]} for item in findings]


def show_tally(console: Console, tally: Tally, asked: Sequence[str]) -> None:
    names = [*asked, *(name for name in tally.targets if name not in asked)]
    rows = [
        [
            name if name in asked else f"{name} (oracle)",
            *(tally.targets[name].kernels[column] for column in COLUMNS),
            tally.targets[name].inputs["judged"],
            tally.targets[name].inputs["unjudged"],
        ]
        for name in names
    ]
    console.print(plain_table(["Target", *map(str.capitalize, COLUMNS), "Inputs judged", "Inputs unjudged"], rows))
    # Most reasons are the oracle's, and so the same for every target.
    reasons: dict[tuple[str, str], list[str]] = {}
    for name in names:
        target = tally.targets[name]
        for unit, counts in (("kernels", target.kernel_reasons), ("inputs", target.input_reasons)):
            for reason, count in _commonest(counts):
                reasons.setdefault((f"{count:,} {unit.removesuffix('s' * (count == 1))}", reason), []).append(name)
    if reasons:
        lines = [[count, ", ".join(targets), reason] for (count, reason), targets in reasons.items()]
        console.print(plain_table(["Not judged", "On", "Why"], lines))
    for note, count in tally.notes.items():
        console.print(f"warning: {note}" + (f" ({count} times)" if count > 1 else ""), soft_wrap=True)


def _commonest(counts: Counter[str]) -> list[tuple[str, int]]:
    shown = counts.most_common(_REASONS_SHOWN)
    rest = counts.total() - sum(count for _, count in shown)
    return shown + [("other reasons, which --json lists", rest)] * (rest > 0)


def show_findings(console: Console, findings: Sequence[Finding], states: Mapping[str, str], out: Path) -> None:
    if findings:
        rows = [
            [item.id, states[item.id], ", ".join(item.targets), item.kind, item.hits, item.culprit, item.cause]
            for item in findings
        ]
        console.print(plain_table(["Finding", "State", "Target", "Kind", "Hits", "Culprit", "Cause"], rows))
        console.print(f"Each has a folder in {out / 'findings'}. `samebits replay ID` runs one again.", soft_wrap=True)


def show_unexamined(console: Console, unexamined: Mapping[str, int]) -> None:
    for sort, count in unexamined.items():
        console.print(f"Failures of the sort '{sort}' that were not traced to a finding: {count:,}.")


def show_costs(console: Console, tally: Tally) -> None:
    if tally.outputs:
        console.print(f"Outputs that were NaN, infinite or zero: {tally.degenerate / tally.outputs:.0%}.")
    if total := sum(tally.seconds.values()):
        shares = [f"{phase} {tally.seconds[phase] / total:.0%}" for phase in PHASES if tally.seconds[phase] >= 0.005]
        console.print(f"CPU time, {total:.1f} s: {', '.join(shares)}.")


def idle_targets(tally: Tally, asked: Sequence[str]) -> str:
    """A message about the targets that judged nothing; empty if there are none."""
    lines = []
    for name in asked:
        if not tally.targets[name].judged_anything:
            reasons = tally.targets[name].kernel_reasons.most_common(1)
            lines.append(f"the target {name} judged nothing: {reasons[0][0] if reasons else 'allow it more time'}")
    return "\n".join(lines)


def abandoned_kernels(tally: Tally) -> str:
    """A message about the kernels that were never run because others of their batch hung; empty if there are none."""
    counts = {name: target.kernel_reasons[KEEPS_HANGING] for name, target in tally.targets.items()}
    return "\n".join(
        f"{name} kept hanging, so {count:,} kernels were not run" for name, count in counts.items() if count
    )


def broken_targets(tally: Tally, asked: Sequence[str]) -> dict[str, str]:
    """A message about each target that compiled nothing. Its findings are about the tool, and not about a kernel."""
    counts = {name: tally.targets[name].kernels for name in asked if not tally.targets[name].inputs["judged"]}
    advice = "see its findings, and `samebits doctor`"
    return {
        name: f"the target {name} compiled none of its {kernels['failed']} kernels: {advice}"
        for name, kernels in counts.items()
        if _FEWEST_TO_BE_BROKEN <= kernels[UNCOMPILED] == kernels["failed"]
    }


def exit_status(has_findings: bool, error: str, interrupted: bool = False) -> Exit:
    if error:
        return Exit.UNAVAILABLE
    if has_findings:
        return Exit.FINDINGS
    return Exit.INTERRUPTED if interrupted else Exit.OK
