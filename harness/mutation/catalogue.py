"""All the mutants, and what is known about those that the fuzzer does not catch."""

from __future__ import annotations

import random
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ..errors import BadInput
from .edits import Edit, written_faults
from .rows import RowMutant, derived_faults

Fault = Edit | RowMutant


@dataclass(frozen=True, slots=True)
class Note:
    """Why a mutant may survive. An `equivalent` one changes no result of any kernel, so nothing could catch it."""

    reason: str
    equivalent: bool


def all_faults() -> list[Fault]:
    return [*written_faults(), *derived_faults()]


def survivor_notes() -> dict[str, Note]:
    tables = tomllib.loads((Path(__file__).parent / "survivors.toml").read_text(encoding="utf-8"))
    return {
        name: Note(entry["reason"], kind == "equivalent")
        for kind in ("equivalent", "elusive")
        for entry in tables.get(kind, ())
        for name in entry["faults"]
    }


def named(faults: Sequence[Fault], patterns: Sequence[str]) -> list[Fault]:
    """Returns the mutants whose name or group fits one of the patterns, or all if there is no pattern."""

    def fits(fault: Fault, pattern: str) -> bool:
        return fnmatchcase(fault.name, pattern) or fnmatchcase(fault.group, pattern)

    for pattern in patterns:
        if not any(fits(fault, pattern) for fault in faults):
            raise BadInput(f"no fault is named {pattern!r}: `samebits score --list` shows them")
    return [fault for fault in faults if not patterns or any(fits(fault, pattern) for pattern in patterns)]


def sampled(faults: Sequence[Fault], count: int, seed: int) -> list[Fault]:
    """Picks `count` mutants by the seed. A larger sample holds a smaller, and a new mutant displaces at most one."""
    chosen = set(sorted(faults, key=lambda fault: random.Random(f"{seed} {fault.name}").random())[:count])
    return [fault for fault in faults if fault in chosen]
