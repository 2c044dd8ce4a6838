"""Arrays that find data races exactly, whatever the schedule.

Barriers cut a group's run into epochs. Two accesses are ordered if one invocation made both, or if one group made
them in different epochs. Any other two are concurrent, and race unless both are reads or both are atomic. Each access
has a stamp, an integer that packs its group, epoch and invocation. A cell keeps the stamp of its last store, and two
stamps each for its reads and its atomics, which `_remember` chooses so that no race is lost.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ...case import Place
from ..runtime import Invalid, Rows, SharedRow

EPOCH_SHIFT, GROUP_SHIFT = 10, 42

# The kinds of access, as they read in a message.
READ, STORE, ATOMIC = "reads", "stores to", "has an atomic on"

Stamps = list[int | None]
Rivals = list[tuple[str, Stamps]]


class Clock:
    """The stamp of the running invocation. Those from `group_start` up to `epoch_start` are its group's past."""

    __slots__ = ("epoch_start", "group_start", "stamp")
    stamp: int
    group_start: int
    epoch_start: int


class PlacedStamp(int):
    """A stamp that knows the line of its access."""

    place: Place


class PlacingClock(Clock):
    """A slow clock whose stamps are placed. A run that found a race is repeated on it, to name the lines."""

    def __init__(self, where: Callable[[], Place]) -> None:
        self._where = where

    @property
    def stamp(self) -> int:
        placed = PlacedStamp(self._stamp)
        placed.place = self._where()
        return placed

    @stamp.setter
    def stamp(self, stamp: int) -> None:  # pyright: ignore[reportIncompatibleVariableOverride]
        self._stamp = stamp


class Cell(NamedTuple):
    array: str
    indices: tuple[int, ...]

    def __str__(self) -> str:
        return f"{self.array}{list(self.indices)}"


class Race(Exception):
    """Two accesses of a cell, each a kind and a stamp, in the order in which they ran."""

    def __init__(self, cell: Cell, first: tuple[str, int], second: tuple[str, int]) -> None:
        self.cell, self.first, self.second = cell, first, second


class Unwritten(Invalid):
    def __init__(self, array: str, stamp: int) -> None:
        place = stamp.place if isinstance(stamp, PlacedStamp) else None
        reason = f"{place or 'the kernel'} reads a cell of the shared array `{array}` that has not been written"
        super().__init__(reason, unwritten=place)


class WatchedRow:
    """A row of `values` that checks each access. None is a value that has not been written.

    `row` is the name of its array, with the indices of all but the last axis.
    """

    def __init__(self, values: list[Any], row: Cell, clock: Clock) -> None:
        self.values, self.row, self.clock = values, row, clock
        stores: Stamps = [None] * len(values)
        self.stores, self.reads = stores, [stores.copy(), stores.copy()]
        self.atomics: list[Stamps] = []
        # For each kind of access, the stamps with which it could race.
        self.against_reads: Rivals = [(STORE, stores)]
        self.against_atomics: Rivals = [(STORE, stores), (READ, self.reads[0]), (READ, self.reads[1])]
        self.against_stores = self.against_atomics

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Any:
        now = self.clock.stamp
        if self.reads[0][index] != now:
            self._check(index, READ, now, self.against_reads)
            _remember(self.reads, index, now, self.clock)
        value = self.values[index]
        if value is None:
            raise Unwritten(self.row.array, now)
        return value

    def __setitem__(self, index: int, value: Any) -> None:
        now = self.clock.stamp
        self._check(index, STORE, now, self.against_stores)
        self.stores[index] = now
        self.values[index] = value

    def begin_atomic(self, index: int) -> Sequence[tuple[WatchedRow, int]]:
        """Records an atomic access, which the caller then makes on `values`. Returns the cells that it covers."""
        now = self.clock.stamp
        if not self.atomics:
            self.atomics = [[None] * len(self), [None] * len(self)]
            rivals = [(ATOMIC, stamps) for stamps in self.atomics]
            self.against_reads, self.against_stores = self.against_reads + rivals, self.against_stores + rivals
        self._check(index, ATOMIC, now, self.against_atomics)
        _remember(self.atomics, index, now, self.clock)
        if self.values[index] is None:
            raise Unwritten(self.row.array, now)
        return ((self, index % len(self.values)),)

    def _check(self, index: int, access: str, now: int, rivals: Rivals) -> None:
        for kind, stamps in rivals:
            stamp = stamps[index]
            if stamp is not None and stamp != now and not self.clock.group_start <= stamp < self.clock.epoch_start:
                cell = Cell(self.row.array, (*self.row.indices, index % len(self)))
                raise Race(cell, (kind, stamp), (access, now))


def _remember(kept: list[Stamps], index: int, now: int, clock: Clock) -> None:
    """Records a read or an atomic access, so that whatever would race with any of them races with one that is kept.

    The first is always of the group that came first, and of the latest epoch in which that came. The other is of
    another group if there has been one, and else of another invocation in that epoch.
    """
    firsts, others = kept
    first = firsts[index]
    if first is None or clock.group_start <= first < clock.epoch_start:
        firsts[index] = now
    elif first != now and ((other := others[index]) is None or not (other ^ first) >> GROUP_SHIFT):
        others[index] = now


class OverlappingRow:
    """A row whose memory other rows can see. `units` stands for that memory, a cell for every `unit` bytes."""

    def __init__(self, values: SharedRow, row: Cell, units: WatchedRow, unit: int) -> None:
        self.values, self.row, self.units, self.unit = values, row, units, unit

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Any:
        for cell in self._cells(index):
            self.units[cell]
        return self.values[index]

    def __setitem__(self, index: int, value: Any) -> None:
        for cell in self._cells(index):
            self.units[cell] = 0
        self.values[index] = value

    def begin_atomic(self, index: int) -> Sequence[tuple[WatchedRow, int]]:
        return [covered for cell in self._cells(index) for covered in self.units.begin_atomic(cell)]

    def _cells(self, index: int) -> range:
        start = self.values.offsets[index] // self.unit
        return range(start, start + self.values.dtype.size // self.unit)


def watched(array: Any, row: Cell, clock: Clock, overlapped: dict[int, WatchedRow]) -> Any:
    """A view of `array` whose accesses are checked. `overlapped` keeps the cells of each buffer that arrays share."""
    if isinstance(array, Rows):
        rows = Rows(
            watched(part, Cell(row.array, (*row.indices, n)), clock, overlapped) for n, part in enumerate(array)
        )
        rows.shape = array.shape
        return rows
    if not isinstance(array, SharedRow):
        return WatchedRow(array, row, clock)
    unit = 1 if array.punned else array.dtype.size
    if id(array.memory) not in overlapped:
        cells = [0] * (len(array.memory) // unit + 1)
        overlapped[id(array.memory)] = WatchedRow(cells, Cell(row.array, ()), clock)
    return OverlappingRow(array, row, overlapped[id(array.memory)], unit)
