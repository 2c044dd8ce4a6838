"""All the mutants, and what is known about those that the fuzzer does not catch."""

from __future__ import annotations

import random
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from ...compiler.backends import BACKEND_NAMES
from ..errors import BadInput
from .edits import Edit, written_mutants
from .mechanical import GROUP, mechanical_mutants
from .rows import RowMutant, derived_mutants, is_vector

Mutant = Edit | RowMutant


@dataclass(frozen=True, slots=True)
class SurvivorNote:
    """Why a mutant may survive. An `equivalent` one changes no result of any kernel, so nothing could catch it."""

    reason: str
    equivalent: bool


def all_mutants(patterns: Sequence[str] = ()) -> list[Mutant]:
    """The mechanical ones are thousands, so they are there only if one of the `patterns` starts with their group."""
    is_wanted = any(pattern.startswith(GROUP) for pattern in patterns)
    return [*written_mutants(), *derived_mutants(), *(mechanical_mutants() if is_wanted else ())]


def survivor_notes() -> dict[str, SurvivorNote]:
    tables = tomllib.loads((Path(__file__).parent / "survivors.toml").read_text(encoding="utf-8"))
    return {
        name: SurvivorNote(entry["reason"], kind == "equivalent")
        for kind in ("equivalent", "elusive")
        for entry in tables.get(kind, ())
        for name in entry["faults"]
    }


def named(mutants: Sequence[Mutant], patterns: Sequence[str]) -> list[Mutant]:
    """Returns the mutants whose name or group fits one of the patterns.

    With no pattern it is all but those of variants, such as `direct:arm64`, which need tools of their own, and the
    rows for vectors, which need a CPU that has them.
    """
    if not patterns:
        return [mutant for mutant in mutants if mutant.target in BACKEND_NAMES and not _needs_vectors(mutant)]

    def fits(mutant: Mutant, pattern: str) -> bool:
        return fnmatchcase(mutant.name, pattern) or fnmatchcase(mutant.group, pattern)

    for pattern in patterns:
        if not any(fits(mutant, pattern) for mutant in mutants):
            raise BadInput(f"no mutant is named {pattern!r}: `samebits score --list` shows them")
    return [mutant for mutant in mutants if any(fits(mutant, pattern) for pattern in patterns)]


def _needs_vectors(mutant: Mutant) -> bool:
    return isinstance(mutant, RowMutant) and is_vector(mutant.key)


def sampled(mutants: Sequence[Mutant], count: int, seed: int) -> list[Mutant]:
    """Picks `count` mutants by the seed. A larger sample holds a smaller, and a new mutant displaces at most one."""
    chosen = set(sorted(mutants, key=lambda mutant: random.Random(f"{seed} {mutant.name}").random())[:count])
    return [mutant for mutant in mutants if mutant in chosen]
