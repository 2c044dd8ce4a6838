"""A task: a case with the source that the targets compile."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from ...oracles.case import Case, Result
from ...oracles.casefile import StoredCase
from ...oracles.errors import CaseError

RACE_NOTE = "slow"  # the key of a stored case's notes that holds its Race


@dataclass(frozen=True, slots=True)
class Race:
    """A target is `slow` if it has under `ratio` of the speed of another target, or of an arm named in `rivals`.

    The `oracles` are targets that are not timed: the C oracle is built to compile quickly, and not to run so.
    """

    rivals: tuple[str, ...]
    ratio: float
    oracles: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """A case, or else an invalid program that must be refused with the code `refusal`.

    The targets compile `source`, which is text or a user's file or package, and by default the printed case. They are
    called through `export`, by default the case's entry. Stored `expected` results stand in for the oracle in the
    mode `math`, or in both modes if that is None. With a `race`, a target that agrees is timed too.
    """

    case: Case | None
    source: str | Path | None = None
    export: str | None = None
    refusal: str | None = None
    expected: tuple[tuple[Result, ...] | None, ...] | None = None
    math: str | None = None
    race: Race | None = None

    def on_inputs(self, indices: Sequence[int]) -> Task:
        assert self.case is not None
        case = replace(self.case, inputs=tuple(self.case.inputs[index] for index in indices))
        return replace(self, case=case, expected=self.expected and tuple(self.expected[index] for index in indices))

    @staticmethod
    def of_stored(stored: StoredCase) -> Task:
        if refusal := stored.notes.get("refusal"):
            return Task(None, stored.source, refusal=refusal)
        try:
            race = msgspec.convert(stored.notes.get(RACE_NOTE), Race | None)
        except msgspec.ValidationError as error:
            raise CaseError(f"the note {RACE_NOTE!r} of case.json is wrong: {error}") from None
        return Task(stored.case(), stored.source, stored.entry, None, stored.expected, stored.math, race)
