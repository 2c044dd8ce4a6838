"""A finding as a page that a compiler engineer can work from."""

from __future__ import annotations

import shlex
from collections.abc import Mapping

from .escaping import fenced, table, text
from .findings import Finding

_FLAKY = (
    "**Flaky:** this failure did not come again when the kernel or its reproducer was run, so it is shown unreduced."
)
_UNREDUCED = "**Not reduced:** the run ended first. `samebits reduce` on this folder reduces and explains it."


def report(finding: Finding) -> str:
    title = f"# {text(headline(finding))}"
    return "\n\n".join([title, *description(finding), _section("Reproduce", _how_to_reproduce(finding))]) + "\n"


def headline(finding: Finding) -> str:
    """The finding's title as raw text: the cause, after the target unless it begins with that."""
    start = finding.cause[: len(finding.target) + 1].lower()
    is_named = start.rstrip(" :'") == finding.target.lower()
    return finding.cause if is_named else f"{finding.target}: {finding.cause}"


def facts(finding: Finding) -> dict[str, str]:
    """The finding's summary fields by label, as raw text that may be empty."""
    return {
        "Finding": finding.id,
        "Target": ", ".join(finding.targets or [finding.target]),
        "Kind": finding.kind,
        "Culprit": finding.culprit,
        "Rule broken": finding.rule,
        "Standing of the rule": finding.standing,
        "Line": finding.line or "",
        "Distance in ULPs": "" if finding.ulps is None else f"{finding.ulps:,}",
        "Documented at": finding.documented or "",
        "First difference": finding.first_difference,
        "Behaves like": finding.meaning,
        "Kernels that hit it": str(finding.hits),
        "First seen in": finding.origin,
        "Options": " ".join(flags(finding.settings)),
    }


def description(finding: Finding) -> list[str]:
    """The parts of the report, but for its title and how to reproduce it."""
    parts = [
        _FLAKY if finding.flaky else "" if finding.reduced else _UNREDUCED,
        _pairs(facts(finding)),
        _section("Kernel", fenced(finding.source, "python")),
        _section("As the compiler was given it", fenced(finding.given, "python") if finding.given else ""),
        _section("Inputs", table(finding.inputs)),
        _section("Expected against got", table(finding.differences)),
        _section("What happened", fenced(finding.detail) if finding.detail else ""),
        _section("The IR before the pass", fenced(finding.ir_before) if finding.ir_before else ""),
        _section("The IR after the pass", fenced(finding.ir_after) if finding.ir_after else ""),
        _section("Evidence", "\n".join(f"- {text(sentence)}" for sentence in finding.evidence)),
        _section("Versions", _pairs(finding.versions)),
    ]
    return list(filter(None, parts))


def commands(finding: Finding) -> str:
    """Commands that reproduce it, one a line. They name target and options: issues and pages lack `finding.json`."""
    runners = {"reproduce.sh": "sh", "reproduce.py": "python3"}
    scripts = [f"{runners[name]} {name}" for name in finding.reproducer if name in runners]
    replay = ["samebits replay . --targets", shlex.quote(finding.target), *flags(finding.settings)]
    return "\n".join([*scripts[:1], " ".join(replay)])


def _pairs(pairs: Mapping[str, str]) -> str:
    return "\n".join(f"- **{text(name)}:** {text(value)}" for name, value in pairs.items() if value)


def _section(title: str, body: str) -> str:
    return f"## {title}\n\n{body}" if body else ""


def flags(settings: Mapping[str, object]) -> list[str]:
    chosen = {f"--{name.replace('_', '-')}": value for name, value in settings.items() if value}
    return [flag if value is True else f"{flag}={shlex.quote(str(value))}" for flag, value in chosen.items()]


def _how_to_reproduce(finding: Finding) -> str:
    lead = "In this folder. Each command exits with a status other than 0 while the fault is there."
    return f"{lead}\n\n" + fenced(commands(finding), "sh")
