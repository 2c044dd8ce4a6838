"""Mutates a kernel by the choices that made it, so that the result is as valid as any generated kernel."""

from __future__ import annotations

import random
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from .choices import Choices

T = TypeVar("T")

_REDRAWN, _FEW = 4, 8  # so many times `rate` of a part's own choices are made anew, or fewer if it has few


@dataclass(frozen=True, slots=True)
class Recording:
    """The choices of one part, such as a statement or an expression: its own, and those of the parts inside it."""

    fractions: list[float] = field(default_factory=list)
    parts: list[Recording] = field(default_factory=list)


class MutatedChoices(Choices):
    """Repeats the choices of `parent`, but makes each part anew with probability `rate`, and some single choices.

    A part reads only its own choices, so a change in one leaves the others as they were. With no parent, all is new.
    `recording` has the choices that were made.
    """

    def __init__(self, seed: str, parent: Recording | None = None, rate: float = 0.0) -> None:
        self._random = random.Random(seed).random
        self._rate = rate
        self._parent = parent or Recording()
        self.recording = Recording()

    def fraction(self) -> float:
        old, new = self._parent.fractions, self.recording.fractions
        is_kept = len(new) < len(old) and self._random() >= _REDRAWN * self._rate / max(len(old), _FEW)
        new.append(old[len(new)] if is_kept else self._random())
        return new[-1]

    def below(self, count: int) -> int:
        return int(self.fraction() * count)

    def part(self, build: Callable[[], T]) -> T:
        parent, recording = self._parent, self.recording
        is_kept = len(recording.parts) < len(parent.parts) and self._random() >= self._rate
        self._parent, self.recording = parent.parts[len(recording.parts)] if is_kept else Recording(), Recording()
        recording.parts.append(self.recording)
        try:
            return build()
        finally:
            self._parent, self.recording = parent, recording
