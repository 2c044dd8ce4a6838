"""Writes what the probes showed as the source of a Dialect. What a person must confirm is left in comments."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Iterator

from ....reports.escaping import printable
from .inferring import Survey
from .probes import GAPS

_HEAD = """\
from samebits.harness.targets import kit
from samebits.harness.targets.dialect import Dialect
from samebits.oracles.cpython import gaps
"""
_FAILURES = """It failed on these without saying that it lacks them, so they are faults, and `samebits fuzz` will report
them. Take a line out of its comment only if the compiler's documents say that it does not have this."""
_DEPARTURES = """To confirm: on these operands alone it gave other results. Take a line out of its comment only if the
compiler's documents allow that. Until then, `samebits fuzz` reports it as a fault."""
_KEPT = "It agreed in these gaps, but an optimizer may not. Add those in which its documents promise nothing: "
_INDENT = " " * 8
_LONGEST_REASON = 200


def dialect_source(found: Survey) -> str:
    lacks, gaps = ("".join(f"{_INDENT}{line}\n" for line in lines) for lines in (_lacks(found), _gaps(found)))
    return f"{_HEAD}\nDIALECT = Dialect(\n    lacks=(\n{lacks}    ),\n    gaps=(\n{gaps}    ),\n)\n"


def _lacks(found: Survey) -> Iterator[str]:
    for feature, reason in found.lacks.items():
        yield f"{json.dumps(feature)},  # {_one_line(reason)}"
    yield from _comment(_FAILURES) if found.failures else ()
    for feature, example in found.failures.items():
        yield f"# {json.dumps(feature)},  # {_one_line(example)}"
    for feature, reason in found.unjudged.items():
        yield f"# {feature} was not judged: {_one_line(reason)}"


def _gaps(found: Survey) -> Iterator[str]:
    yield from _comment(_DEPARTURES) if found.departures else ()
    for each in found.departures:
        gap = f"kit.only_in({each.gap}, {json.dumps(' '.join(each.operations))})" if each.others else each.gap
        yield f"# {gap},  # {GAPS[each.gap].reason}: {_one_line(each.example)}"
    yield from _comment(_KEPT + ", ".join(found.kept)) if found.kept else ()


def _comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(text, 110)]


def _one_line(text: str) -> str:
    """A compiler's message, made safe for a comment."""
    return printable(" ".join(text.split()))[:_LONGEST_REASON]
