"""The mutation score and its other figures, the goals that they are held to, and their display."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean, median

from rich.console import Console

from ...mutation.catalogue import SurvivorNote
from ...mutation.records import MutantResult
from .tables import plain_table

_LEAST_SHARE, _MOST_SECONDS, _MOST_STATEMENTS, _MOST_FINDINGS = 0.95, 3, 4, 1.5


@dataclass(frozen=True, slots=True)
class Figures:
    """Mutation results. `share` leaves out `equivalent` mutants. Fields after `reduced` cover only reduced ones."""

    faults: int  # the mutants, under their key in --json
    equivalent: int
    caught: int
    share: float | None
    median_seconds: float | None
    reduced: int
    median_statements: float | None
    median_reduction_seconds: float | None
    findings_per_fault: float | None
    right_culprit: int


def figures(results: Sequence[MutantResult], notes: Mapping[str, SurvivorNote]) -> Figures:
    caught = [result for result in results if result.caught]
    reduced = [result for result in caught if result.findings]
    equivalent = sum(not result.caught and is_equivalent(result.name, notes) for result in results)
    return Figures(
        faults=len(results),
        equivalent=equivalent,
        caught=len(caught),
        share=len(caught) / (len(results) - equivalent) if len(results) > equivalent else None,
        median_seconds=_median(result.seconds for result in caught),
        reduced=len(reduced),
        median_statements=_median(result.findings[0].statements for result in reduced),
        median_reduction_seconds=_median(result.findings[0].seconds for result in reduced),
        findings_per_fault=mean(len(result.findings) for result in reduced) if reduced else None,
        right_culprit=sum(result.is_blamed_rightly for result in reduced),
    )


def figures_by_group(results: Sequence[MutantResult], notes: Mapping[str, SurvivorNote]) -> dict[str, Figures]:
    groups: dict[str, list[MutantResult]] = {}
    for result in results:
        groups.setdefault(result.name.partition("/")[0], []).append(result)
    return {name: figures(members, notes) for name, members in groups.items()}


def is_equivalent(name: str, notes: Mapping[str, SurvivorNote]) -> bool:
    return name in notes and notes[name].equivalent


def missed_goals(results: Sequence[MutantResult], notes: Mapping[str, SurvivorNote]) -> list[str]:
    """Each goal that is missed, in words."""
    total = figures(results, notes)
    checks = (
        (total.share is not None and total.share < _LEAST_SHARE, f"under {_LEAST_SHARE:.0%} of the mutants are caught"),
        ((total.median_seconds or 0) > _MOST_SECONDS, f"the median catch takes over {_MOST_SECONDS} CPU-seconds"),
        (
            (total.median_statements or 0) > _MOST_STATEMENTS,
            f"the median reduced kernel has over {_MOST_STATEMENTS} statements",
        ),
        ((total.findings_per_fault or 0) > _MOST_FINDINGS, f"there are over {_MOST_FINDINGS} findings a mutant"),
    )
    refuted = [result.name for result in results if result.caught and is_equivalent(result.name, notes)]
    return [words for is_missed, words in checks if is_missed] + [
        f"{name} is listed as equivalent, but was caught" for name in refuted
    ]


def why_it_survived(result: MutantResult, notes: Mapping[str, SurvivorNote]) -> str:
    """Says why a mutant was not caught, as far as is known."""
    if note := notes.get(result.name):
        return f"{'Equivalent' if note.equivalent else 'Elusive'}. {note.reason}"
    if not result.exposed:
        return f"Not reached. None of {result.kernels} kernels needed this code."
    return f"Unexplained. {result.exposed} of {result.kernels} kernels were compiled with it, and all agreed."


def progress_line(result: MutantResult) -> str:
    line = (
        f"{result.name}: {'caught' if result.caught else 'survived'}, {result.seconds:.1f} s, {result.kernels} kernels"
    )
    if result.findings:
        blame = result.findings[0].culprit + ("" if result.is_blamed_rightly else f" (not {result.stage})")
        line += f"; findings: {len(result.findings)}, statements: {result.findings[0].statements}, culprit: {blame}"
    return line


def show(console: Console, results: Sequence[MutantResult], notes: Mapping[str, SurvivorNote]) -> None:
    survivors: dict[str, list[str]] = {}
    for result in results:
        if not result.caught:
            survivors.setdefault(why_it_survived(result, notes), []).append(result.name)
    if survivors:
        console.print(plain_table(("Survivors", "Why"), (("\n".join(names), why) for why, names in survivors.items())))
    groups = figures_by_group(results, notes) | {"all": figures(results, notes)}
    headings = (
        "Group",
        "Mutants",
        "Equivalent",
        "Caught",
        "Share",
        "Catch s",
        "Statements",
        "Findings",
        "Right culprit",
    )
    console.print(plain_table(headings, (_row(name, each) for name, each in groups.items())))
    console.print("Share leaves out equivalent mutants. Catch s (CPU) and Statements are medians; Findings is a mean.")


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
