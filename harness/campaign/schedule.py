"""The chunks that a campaign has open, and the causes that each one steers round.

A round steers by the causes found, and the refusals met, up to the round before last. So results do not depend on the
number of workers, and the workers have a round to get on with while failures are being reduced.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NotRequired, TypedDict

from ...generators.ordinary.programs.steering import Lesson, accepted_in
from ..triage.findings import Discovery
from .plan import Chunk, Round, small_round
from .programs import Programs
from .work import PendingFailure

_STEERING_LAG = 2
# Rounds are small for so many after one that found a cause, since there are likely to be more.
_SMALL_ROUNDS = 2


@dataclass(slots=True)
class Slot:
    """An open chunk's state. It avoids the first `steering` causes, and `kernels` is None until it is judged.

    `counted` has the pairs of cause and kernel that were counted as hits. `discovery` waits to be checked against
    causes that were found meanwhile. `saved_failures` names a checkpoint's failures, until the chunk is judged again.
    `lessons` wait here until it is closed.
    """

    chunk: Chunk
    steering: int
    ends_round: bool
    is_busy: bool = False
    kernels: int | None = None
    failures: list[PendingFailure] = field(default_factory=list)
    counted: set[tuple[str, str]] = field(default_factory=set)
    discovery: tuple[PendingFailure, Discovery] | None = None
    saved_failures: list[tuple[str, str, int]] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)

    @property
    def needs_judging(self) -> bool:
        return self.kernels is None or bool(self.saved_failures)

    def restore_failures(self, failures: Iterable[PendingFailure]) -> list[str]:
        """Finds the saved failures among those of a rerun. Returns the category of each that no longer fails."""
        again = {pending.key: pending for pending in failures}
        saved, self.saved_failures = self.saved_failures, []
        self.failures = [replace(again[row[:2]], ruled_out=row[2]) for row in saved if row[:2] in again]
        return [category for origin, category, _ in saved if (origin, category) not in again]


# The fields of a Lesson, in order.
SavedLesson = tuple[str, list[str], list[str], list[str]]


class SavedSlot(TypedDict):
    place: int
    kernels: int
    counted: list[tuple[str, str]]
    suspects: list[tuple[str, str, int]]
    lessons: NotRequired[list[SavedLesson]]


class SavedSchedule(TypedDict):
    given: int
    causes_after: list[int]
    closed: dict[str, int]
    judged: list[SavedSlot]
    lessons: NotRequired[list[SavedLesson]]
    lessons_after: NotRequired[list[int]]


class Schedule:
    """Opens and closes a campaign's chunks in order. `given` is the number of causes known from the start."""

    def __init__(self, rounds: Iterable[Round], given: int) -> None:
        self.open: deque[Slot] = deque()
        self.kernels_closed = 0
        self._planned = (list(chunks) for chunks in rounds if chunks)
        self._ahead = next(self._planned, [])
        self.given = given
        self._causes_after: list[int] = []
        self.lessons: list[Lesson] = []
        self._lessons_after: list[int] = []
        self._rounds_opened = 0
        self._chunks_closed = 0

    @property
    def is_over(self) -> bool:
        return not self.open and not self._ahead

    def open_rounds(self) -> None:
        """Opens the chunks of each round for which the causes to avoid are now known."""
        while self._ahead and (settled := self._rounds_opened - _STEERING_LAG) < len(self._causes_after):
            steering = self._known_after(settled)
            found_a_cause = steering > self._known_after(settled - _SMALL_ROUNDS)
            chunks, rest = small_round(self._ahead) if found_a_cause else (self._ahead, [])
            chunks = [self._taught(chunk, settled) for chunk in chunks]
            self.open += [Slot(chunk, steering, place == len(chunks)) for place, chunk in enumerate(chunks, 1)]
            self._ahead = rest or next(self._planned, [])
            self._rounds_opened += 1

    def close_first(self, causes: int) -> None:
        slot = self.open.popleft()
        self._chunks_closed += 1
        self.kernels_closed += slot.kernels or 0
        for lesson in slot.lessons:
            # Only what is new is kept, so that a checkpoint stops growing.
            earlier = [each for each in self.lessons if each.target == lesson.target]
            accepted, agreed = (
                lesson.accepted - accepted_in(earlier),
                lesson.agreed.difference(*(x.agreed for x in earlier)),
            )
            if accepted or agreed or lesson.refused:
                self.lessons.append(replace(lesson, accepted=accepted, agreed=agreed))
        if slot.ends_round:
            self._causes_after.append(causes)
            self._lessons_after.append(len(self.lessons))

    def to_json(self) -> SavedSchedule:
        """Returns the schedule for a checkpoint. A failure is only named, since its kernel can be generated again."""
        judged: list[SavedSlot] = [
            {
                "place": place,
                "kernels": slot.kernels,
                "counted": sorted(slot.counted) if slot.failures or slot.saved_failures else [],
                "suspects": slot.saved_failures or [(*pending.key, pending.ruled_out) for pending in slot.failures],
                "lessons": _saved(slot.lessons),
            }
            for place, slot in enumerate(self.open)
            if slot.kernels is not None
        ]
        closed = {"chunks": self._chunks_closed, "kernels": self.kernels_closed}
        return {
            "given": self.given,
            "causes_after": self._causes_after,
            "closed": closed,
            "judged": judged,
            "lessons": _saved(self.lessons),
            "lessons_after": self._lessons_after,
        }

    def restore(self, record: SavedSchedule) -> None:
        self.given, self._causes_after = record["given"], list(record["causes_after"])
        self._chunks_closed, self.kernels_closed = record["closed"]["chunks"], record["closed"]["kernels"]
        self.lessons = _restored(record.get("lessons", []))
        self._lessons_after = list(record.get("lessons_after", [0] * len(self._causes_after)))
        self.open_rounds()
        for _ in range(self._chunks_closed):
            self.open.popleft()
        for judged in record["judged"]:
            slot = self.open[judged["place"]]
            slot.kernels, slot.counted = judged["kernels"], set(judged["counted"])
            slot.saved_failures, slot.lessons = judged["suspects"], _restored(judged.get("lessons", []))

    def _taught(self, chunk: Chunk, number: int) -> Chunk:
        """Returns a chunk with the lessons of the rounds up to this one."""
        if not isinstance(chunk, Programs) or number < 0:
            return chunk
        return replace(chunk, lessons=self.lessons[: self._lessons_after[number]])

    def _known_after(self, number: int) -> int:
        return self._causes_after[number] if number >= 0 else self.given


def _saved(lessons: Iterable[Lesson]) -> list[SavedLesson]:
    return [(each.target, sorted(each.accepted), sorted(each.refused), sorted(each.agreed)) for each in lessons]


def _restored(rows: Iterable[SavedLesson]) -> list[Lesson]:
    return [Lesson(target, *map(frozenset, sets)) for target, *sets in rows]
