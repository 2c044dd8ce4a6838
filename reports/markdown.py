"""A finding as a page that a compiler engineer can work from."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping, Sequence

from .findings import Finding

_FLAKY = "**Flaky:** this failure did not come again when the kernel was rerun, so it was not reduced."
_UNREDUCED = "**Not reduced:** the run ended first. `samebits reduce` on this folder reduces and explains it."


def report(finding: Finding) -> str:
    facts = {
        "Finding": finding.id,
        "Target": ", ".join(finding.targets or [finding.target]),
        "Kind": finding.kind,
        "Culprit": finding.culprit,
        "First difference": finding.first_difference,
        "Behaves like": finding.meaning,
        "Kernels that hit it": str(finding.hits),
        "First seen in": finding.origin,
        "Options": " ".join(_flags(finding.settings)),
    }
    parts = [
        f"# {text(finding.target)}: {text(finding.cause)}",
        _FLAKY if finding.flaky else "" if finding.reduced else _UNREDUCED,
        _pairs(facts),
        _section("Kernel", fenced(finding.source, "python")),
        _section("Inputs", table(finding.inputs)),
        _section("Expected against got", table(finding.differences)),
        _section("What happened", fenced(finding.detail) if finding.detail else ""),
        _section("Evidence", "\n".join(f"- {text(sentence)}" for sentence in finding.evidence)),
        _section("Reproduce", _how_to_reproduce(finding)),
        _section("Versions", _pairs(finding.versions)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def text(raw: str) -> str:
    """One line that Markdown shows as it is, apart from spans in backquotes, which are code."""
    pieces = re.split(r"(`[^`]+`)", " ".join(raw.split()))
    return "".join(piece if odd % 2 else re.sub(r"([\\`*_\[<&#~])", r"\\\1", piece) for odd, piece in enumerate(pieces))


def fenced(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    return f"{fence}{language}\n{code.rstrip()}\n{fence}"


def table(rows: Sequence[Mapping[str, str]]) -> str:
    if not rows:
        return ""
    lines = [_row(list(rows[0])), "|---" * len(rows[0]) + "|", *(_row(list(row.values())) for row in rows)]
    return "\n".join(lines)


def _row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(text(cell).replace("|", "\\|") for cell in cells) + " |"


def _pairs(pairs: Mapping[str, str]) -> str:
    return "\n".join(f"- **{text(name)}:** {text(value)}" for name, value in pairs.items() if value)


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _flags(settings: Mapping[str, object]) -> list[str]:
    chosen = {f"--{name.replace('_', '-')}": value for name, value in settings.items() if value}
    return [flag if value is True else f"{flag}={shlex.quote(str(value))}" for flag, value in chosen.items()]


def _how_to_reproduce(finding: Finding) -> str:
    runners = {"reproduce.sh": "sh", "reproduce.py": "python3"}
    commands = [f"{runners[name]} {name}" for name in finding.reproducer if name in runners][:1]
    lead = "In this folder. Each command exits with a status other than 0 while the fault is there."
    return f"{lead}\n\n" + fenced("\n".join([*commands, "samebits replay ."]), "sh")
