"""Prints the end of a run from its summary, so that the tables and the JSON cannot disagree."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from rich.console import Console

from ...campaign.driver import INTERRUPTED
from ...campaign.tally import ALLOWED, COLUMNS, judged_among
from ...triage.known import State
from .tables import plain_table

Summary = Mapping[str, Any]
_REASONS_SHOWN = 4
_FINDING_COLUMNS = ("kind", "hits", "culprit", "cause")


def show_campaign(console: Console, data: Summary, out: Path, earlier_hits: Mapping[str, int] | None = None) -> None:
    """`earlier_hits` counts the kernels that met findings of earlier campaigns, by id."""
    _show_counts(console, data)
    show_known(console, data, with_hits=True)
    show_findings(console, data["findings"], out)
    if earlier_hits:
        repeats = ", ".join(f"{name} ({hits:,})" for name, hits in earlier_hits.items())
        console.print(f"Kernels that met earlier findings: {repeats}.")
    for category, count in data["unexamined"].items():
        console.print(f"Failures of the sort '{category}' that were not traced to a finding: {count:,}.")
    if data["degenerate_share"] is not None:
        console.print(f"Outputs that were NaN, infinite or zero: {data['degenerate_share']:.0%}.")
    if total := sum(data["cpu_seconds"].values()):
        shares = [f"{phase} {seconds / total:.0%}" for phase, seconds in data["cpu_seconds"].items() if seconds]
        console.print(f"CPU time, {total:.1f} s: {', '.join(shares)}.")
    verdict = f"findings: {len(data['findings'])}" if data["findings"] else "no findings"
    if untraced := sum(data["unexamined"].values()):
        verdict += f"; failures not traced: {untraced:,}"
    totals = f"{data['kernels']:,} kernels, {data['comparisons']:,} comparisons, {data['seconds']:.1f} s"
    console.print(f"{'Interrupted. ' * (data['ending'] == INTERRUPTED)}Seed {data['seed']}: {totals}, {verdict}.")


def show_passes(console: Console, data: Summary) -> None:
    """Shows how many kernels each pass changed, the fewest first."""

    def entry(name: str) -> str:
        fast = data["fast_versions"].get(name)
        versions = f" (its fast version ran in {fast['ran']:,} of {fast['made']:,})" if fast else ""
        return f"{name} {data['passes'][name]:,}{versions}"

    names = sorted((name for name in data["passes"] if not name.startswith("workaround:")), key=data["passes"].get)
    if names:
        console.print(f"Kernels that each pass changed: {', '.join(map(entry, names))}.")


def show_refusals(console: Console, data: Summary) -> None:
    """Shows how much of a campaign of NumPy programs was of use."""
    for name, kernels in data["targets"].items():
        compiled, learned = judged_among(kernels), len(data["refusals"][name])
        if tried := compiled + kernels["unsupported"]:
            console.print(f"{name} took {compiled / tried:.0%} of its programs. Refusals learned: {learned:,}.")
    if data["compiler_share"] is not None:
        console.print(f"CPU time in the compilers under test, with that for reducing: {data['compiler_share']:.0%}.")


def _show_counts(console: Console, data: Summary) -> None:
    rows = []
    columns = [*COLUMNS, *[ALLOWED] * any(ALLOWED in kernels for kernels in data["targets"].values())]
    # Most reasons are the oracle's, and so the same for every target.
    reasons: dict[tuple[str, str], list[str]] = {}
    for name, kernels in (data["targets"] | data["oracles"]).items():
        label, inputs = name if name in data["targets"] else f"{name} (oracle)", data["inputs"][name]
        rows.append([label, *(kernels.get(each, 0) for each in columns), inputs["judged"], inputs["unjudged"]])
        for unit, counts in (("kernels", data["kernel_reasons"][name]), ("inputs", inputs["reasons"])):
            for reason, count in _commonest(Counter(counts)):
                reasons.setdefault((f"{count:,} {unit.removesuffix('s' * (count == 1))}", reason), []).append(name)
    console.print(plain_table(["Target", *map(str.capitalize, columns), "Inputs judged", "Inputs unjudged"], rows))
    if lines := [[count, ", ".join(targets), reason] for (count, reason), targets in reasons.items()]:
        console.print(plain_table(["Not judged", "On", "Why"], lines))
    for note, count in data["notes"].items():
        console.print(f"warning: {note}" + (f" ({count} times)" if count > 1 else ""))


def _commonest(counts: Counter[str]) -> list[tuple[str, int]]:
    shown = counts.most_common(_REASONS_SHOWN)
    rest = counts.total() - sum(count for _, count in shown)
    return shown + [("other reasons, which --json lists", rest)] * (rest > 0)


def show_findings(console: Console, findings: Sequence[Summary], out: Path) -> None:
    rows = [
        [each["id"], each["state"], ", ".join(each["targets"]), *map(each.__getitem__, _FINDING_COLUMNS)]
        for each in findings
    ]
    if rows:
        console.print(plain_table(["Finding", "State", "Target", *map(str.capitalize, _FINDING_COLUMNS)], rows))
        console.print(f"Each has a folder in {out / 'findings'}. `samebits replay ID` runs one again.")


def show_known(console: Console, data: Summary, with_hits: bool = False) -> None:
    """Shows the state of each known fault. `with_hits` adds how often the run met each."""
    rows = [
        [
            each["id"],
            ", ".join(each["targets"]),
            each["state"] if with_hits and each["state"] == State.PRESENT else f"{each['state']}: {each['detail']}",
            *[each["hits"]] * with_hits,
            reason_text(each),
        ]
        for each in data["known"]
    ]
    if rows:
        console.print(plain_table(["Known fault", "Target", "State", *["Hits"] * with_hits, "Reason"], rows))
    for each in data["fixed"]:
        message = f"The known fault {each['id']} is fixed: {each['detail']}. It was: {reason_text(each)}"
        console.print(message, style="green")
    if data["fixed"] and with_hits:
        console.print("`samebits known prune` takes fixed faults off the list.")


def reason_text(fault: Summary) -> str:
    return f"{fault['reason']} {fault['link'] or ''}".strip()
