"""The mutation score and its other figures, the goals that they are held to, and their display."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

from rich.console import Console

from ...mutation.catalogue import Note
from ...mutation.records import Hunt
from .tables import plain_table

_LEAST_SHARE, _MOST_SECONDS, _MOST_STATEMENTS, _MOST_FINDINGS = 0.95, 3, 4, 1.5


@dataclass(frozen=True, slots=True)
class Figures:
    """Mutation results. `share` leaves out `equivalent` mutants. Fields after `reduced` cover only reduced ones."""

    faults: int
    equivalent: int
    caught: int
    share: float | None
    median_seconds: float | None
    reduced: int
    median_statements: float | None
    median_reduction_seconds: float | None
    findings_per_fault: float | None
    right_culprit: int


def figures(hunts: Sequence[Hunt], notes: Mapping[str, Note]) -> Figures:
    caught = [hunt for hunt in hunts if hunt.caught]
    reduced = [hunt for hunt in caught if hunt.findings]
    equivalent = sum(not hunt.caught and is_equivalent(hunt.name, notes) for hunt in hunts)
    return Figures(
        faults=len(hunts),
        equivalent=equivalent,
        caught=len(caught),
        share=len(caught) / (len(hunts) - equivalent) if len(hunts) > equivalent else None,
        median_seconds=_median(hunt.seconds for hunt in caught),
        reduced=len(reduced),
        median_statements=_median(hunt.findings[0].statements for hunt in reduced),
        median_reduction_seconds=_median(hunt.findings[0].seconds for hunt in reduced),
        findings_per_fault=mean(len(hunt.findings) for hunt in reduced) if reduced else None,
        right_culprit=sum(hunt.is_blamed_rightly for hunt in reduced),
    )


def figures_by_group(hunts: Sequence[Hunt], notes: Mapping[str, Note]) -> dict[str, Figures]:
    groups: dict[str, list[Hunt]] = {}
    for hunt in hunts:
        groups.setdefault(hunt.name.partition("/")[0], []).append(hunt)
    return {name: figures(members, notes) for name, members in groups.items()}


def is_equivalent(name: str, notes: Mapping[str, Note]) -> bool:
    return name in notes and notes[name].equivalent


def shortfalls(hunts: Sequence[Hunt], notes: Mapping[str, Note]) -> list[str]:
    """Each goal that is missed, in words."""
    total = figures(hunts, notes)
    checks = (
        (total.share is not None and total.share < _LEAST_SHARE, f"under {_LEAST_SHARE:.0%} of the faults are caught"),
        ((total.median_seconds or 0) > _MOST_SECONDS, f"the median catch takes over {_MOST_SECONDS} CPU-seconds"),
        (
            (total.median_statements or 0) > _MOST_STATEMENTS,
            f"the median reduced kernel has over {_MOST_STATEMENTS} statements",
        ),
        ((total.findings_per_fault or 0) > _MOST_FINDINGS, f"there are over {_MOST_FINDINGS} findings a fault"),
    )
    refuted = [hunt.name for hunt in hunts if hunt.caught and is_equivalent(hunt.name, notes)]
    return [words for is_missed, words in checks if is_missed] + [
        f"{name} is listed as equivalent, but was caught" for name in refuted
    ]


def survival(hunt: Hunt, notes: Mapping[str, Note]) -> str:
    """Says why a mutant was not caught, as far as is known."""
    if note := notes.get(hunt.name):
        return f"{'Equivalent' if note.equivalent else 'Elusive'}. {note.reason}"
    if not hunt.exposed:
        return f"Not reached. None of {hunt.kernels} kernels needed this code."
    return f"Unexplained. {hunt.exposed} of {hunt.kernels} kernels were compiled with it, and all agreed."


def progress_line(hunt: Hunt) -> str:
    line = f"{hunt.name}: {'caught' if hunt.caught else 'survived'}, {hunt.seconds:.1f} s, {hunt.kernels} kernels"
    if hunt.findings:
        blame = hunt.findings[0].culprit + ("" if hunt.is_blamed_rightly else f" (not {hunt.stage})")
        line += f"; findings: {len(hunt.findings)}, statements: {hunt.findings[0].statements}, culprit: {blame}"
    return line


def show(console: Console, hunts: Sequence[Hunt], notes: Mapping[str, Note]) -> None:
    survivors: dict[str, list[str]] = {}
    for hunt in hunts:
        if not hunt.caught:
            survivors.setdefault(survival(hunt, notes), []).append(hunt.name)
    if survivors:
        console.print(plain_table(("Survivors", "Why"), (("\n".join(names), why) for why, names in survivors.items())))
    groups = figures_by_group(hunts, notes) | {"all": figures(hunts, notes)}
    headings = (
        "Group",
        "Faults",
        "Equivalent",
        "Caught",
        "Share",
        "Catch s",
        "Statements",
        "Findings",
        "Right culprit",
    )
    console.print(plain_table(headings, (_row(name, each) for name, each in groups.items())))
    console.print("Share leaves out equivalent faults. Catch s (CPU) and Statements are medians; Findings is a mean.")


def _row(name: str, each: Figures) -> tuple[str | int, ...]:
    measures = (
        (each.share, ".1%"),
        (each.median_seconds, ".1f"),
        (each.median_statements, "g"),
        (each.findings_per_fault, ".2f"),
    )
    cells = ("-" if value is None else format(value, spec) for value, spec in measures)
    return name, each.faults, each.equivalent, each.caught, *cells, f"{each.right_culprit} of {each.reduced}"


def _median(values: Iterable[float]) -> float | None:
    values = list(values)
    return median(values) if values else None
