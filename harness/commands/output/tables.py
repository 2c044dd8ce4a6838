"""Pieces of terminal output that several commands use."""

from __future__ import annotations

import os
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ....reports.findings import Finding
from ...judge.verdicts import Verdict
from ...targets.outcomes import Outcome

_SOURCE_LINES = 16
_DETAIL_LINES = 6


def plain_table(headings: Sequence[str], rows: Iterable[Sequence[str | int | Text]]) -> Table:
    """Returns a table whose cells are plain text, never markup. A column of integers is right-aligned."""
    rows = list(rows)
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for column, heading in enumerate(headings):
        is_numeric = bool(rows) and all(isinstance(row[column], int) for row in rows)
        table.add_column(Text(heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(f"{cell:,}") if isinstance(cell, int) else Text.assemble(cell) for cell in row))
    return table


def show_finding(console: Console, finding: Finding, folder: Path) -> None:
    marks = [finding.kind, *["flaky"] * finding.flaky, *["not reduced"] * (not finding.reduced and not finding.flaky)]
    heading = f"{finding.id} {finding.target} ({', '.join(marks)})"
    console.print(Text.assemble("\n", (heading, "bold red"), ": ", finding.cause))
    code = [line for line in finding.source.splitlines() if line.strip() and not line.startswith(("from ", "import "))]
    lines = code if len(code) <= _SOURCE_LINES else [f"({len(code)} lines)"]
    lines += filter(None, map(_input_line, finding.inputs))
    for row in finding.differences[:2]:
        expected, got = (f"{row[side]} ({row[f'{side} bits']})".removesuffix(" ()") for side in ("Expected", "Got"))
        lines.append(f"{row['Element']}: expected {expected}, got {got}")
    if not finding.differences or finding.ulps is not None:
        lines += [line for line in finding.detail.splitlines()[:_DETAIL_LINES] if line not in lines]
    if finding.line:
        lines.append(f"The two first part at {finding.line.removeprefix(f'{Path.cwd()}{os.sep}')}")
    if finding.documented:
        lines.append(f"Its makers document this: {finding.documented}")
    console.print(textwrap.indent("\n".join([*lines, os.fspath(folder / "report.md")]), "    "))


def _input_line(row: Mapping[str, str]) -> str:
    """An operand's values and layout, since a failure may depend on either. Empty for an output that has neither."""
    layout = f"shape {row['Shape']}, {row['Layout']}".removeprefix("shape (), scalar").removeprefix(", ")
    if row["Values"] == "(output)":
        return layout and f"{row['Name']}: {layout}"
    return f"{row['Name']} = {row['Values']}" + (f"; {layout}" if layout else "")


def verdict_cell(verdict: Verdict) -> Text:
    style = "bold red" if verdict.fails else "green" if verdict.outcome is Outcome.AGREED else "yellow"
    unjudged = sum(verdict.unjudged.values())
    verb = "differ" if verdict.allowed else "failed"
    counts = [f"{verdict.failed:,} of {verdict.judged:,} inputs {verb}"] if verdict.failed else []
    if unjudged and verdict.judged:
        counts.append(f"{unjudged:,} unjudged" if counts else f"{verdict.judged:,} inputs judged, {unjudged:,} not")
    size = f": {verdict.rounding}" if verdict.outcome is Outcome.ROUNDING else ""
    size += f"; allowed by {verdict.allowed}" if verdict.allowed else ""
    return Text.assemble((verdict.outcome.value, style), f" ({', '.join(counts)})" if counts else "", size)
