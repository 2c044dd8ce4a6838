"""What translated code runs on: its arrays, its limits, and the ways in which it can stop.

An array is nested sequences, so negative indices, bounds checks, rows as views and iteration are all CPython's own.
A slice is CPython's own slice of a `range` of positions.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import getitem
from typing import Any, NoReturn

from ..case import Hazard, Place
from ..dtypes import DTYPES, DType


class Invalid(Exception):
    """The kernel is at fault on this input."""

    def __init__(self, reason: str, hazard: Hazard | None = None, unwritten: Place | None = None) -> None:
        super().__init__(reason)
        self.hazard, self.unwritten = hazard, unwritten


class Unjudged(Exception):
    """The oracle has no answer for this input."""


class Unpromised(Unjudged):
    """The kernel has come to an operation on which the compiler under test promises nothing."""


class Rows(tuple):
    """An array of rank 2 or more. It keeps its shape, which an empty one could not tell."""

    shape: tuple[int, ...]


class InputRow(tuple):
    __slots__ = ()

    def __setitem__(self, index: int, value: object) -> NoReturn:
        raise Invalid("the kernel stores to an input")


class OutputRow(list):
    """A row of an output array, in which None stands for an element that has not been written."""

    __slots__ = ()

    def __getitem__(self, index: Any) -> Any:
        value = list.__getitem__(self, index)
        if value is None:
            raise Invalid("the kernel reads an output before writing it")
        return value

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))


_STRUCT_CODES = dict(zip(DTYPES, [*"BbhiqBHIQefd", "ff", "dd"], strict=True))


class SharedRow:
    """A row kept in bytes that other rows may share: if `punned`, as another type or at another alignment."""

    def __init__(self, dtype: DType, memory: bytearray, offsets: list[int], punned: bool) -> None:
        self.dtype = dtype
        self.memory = memory
        self.offsets = offsets
        self.punned = punned
        self.format = struct.Struct("=" + _STRUCT_CODES[dtype])

    def __len__(self) -> int:
        return len(self.offsets)

    def __getitem__(self, index: int) -> Any:
        parts = self.format.unpack_from(self.memory, self.offsets[index])
        if self.dtype.is_bool and parts[0] > 1:
            raise Invalid("a Bool is read from a byte that is neither 0 nor 1")
        return complex(*parts) if self.dtype.is_complex else parts[0]

    def __setitem__(self, index: int, value: Any) -> None:
        offset = self.offsets[index]
        if self.punned and value != value:
            raise Unjudged("a NaN, whose bits are open, is stored where another type can see them")
        self.format.pack_into(self.memory, offset, *((value.real, value.imag) if self.dtype.is_complex else (value,)))


class Sliced:
    """A view of `whole`. For each axis of that, `picks` has the positions that are kept, or the one that was chosen."""

    __slots__ = ("picks", "shape", "whole")

    def __init__(self, whole: Any, picks: list[range | int]) -> None:
        self.whole = whole
        self.picks = picks
        self.shape = [len(pick) for pick in picks if isinstance(pick, range)]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, index: int) -> Any:
        if len(self.shape) > 1:
            return sliced(self, index)
        row, position = self.place(index)
        return row[position]

    def __setitem__(self, index: int, value: Any) -> None:
        row, position = self.place(index)
        row[position] = value

    def place(self, index: int) -> tuple[Any, int]:
        """The row of `whole` that holds an element of this view of rank 1, and its position there."""
        *outer, last = [pick[index] if isinstance(pick, range) else pick for pick in self.picks]
        return reduce(getitem, outer, self.whole), last


def sliced(array: Any, *indices: slice | int) -> Sliced:
    """`array[indices]`, which must leave an axis. A view of a view refers straight to the whole array."""
    if any(isinstance(index, slice) and index.step == 0 for index in indices):
        raise Invalid("the step of a slice is 0")
    whole, picks = (array.whole, array.picks) if isinstance(array, Sliced) else (array, map(range, _shape(array)))
    rest = iter(indices)
    return Sliced(whole, [pick[next(rest, slice(None))] if isinstance(pick, range) else pick for pick in picks])


def nest(shape: tuple[int, ...], flat: list[Any], make_row: Callable[[list[Any]], Any]) -> Any:
    """Builds an array from its elements in C order."""
    if len(shape) == 1:
        return make_row(flat)
    step = len(flat) // max(shape[0], 1)
    parts = [flat[n * step : (n + 1) * step] for n in range(shape[0])]
    rows = Rows(map(make_row, parts) if len(shape) == 2 else [nest(shape[1:], part, make_row) for part in parts])
    rows.shape = shape
    return rows


def flatten(array: Any) -> list[Any]:
    """The elements of an array whose rows are lists, written or not."""
    rows = [array]
    while rows and isinstance(rows[0], Rows):
        rows = list(itertools.chain.from_iterable(rows))
    return list(itertools.chain.from_iterable(map(list.copy, rows)))


def _shape(array: Any) -> Sequence[int]:
    return array.shape if isinstance(array, Rows | Sliced) else (len(array),)


def extent(array: Any, axis: int) -> int:
    return _shape(array)[axis]


def stepped(start: int, stop: int, step: int) -> range:
    if step == 0:
        raise Invalid("the step of a range is 0")
    return range(start, stop, step)


class Meter:
    """Counts steps and the depth of calls. For speed, the counters are globals of the translated code."""

    def __init__(self, names: dict[str, Any], depth_limit: int) -> None:
        self.names = names
        self.depth_limit = depth_limit
        names.update(spend=self.spend, descend=self.descend)
        self.reset(0)

    def reset(self, step_limit: int) -> None:
        self.step_limit = self._given = step_limit
        self.names.update(fuel=step_limit, deepest=0)

    def refill(self) -> None:
        """Allows the whole step limit again, for another run of the same input. `steps` counts all the runs."""
        self._given = self.steps + self.step_limit
        self.names["fuel"] = self.step_limit

    @property
    def steps(self) -> int:
        return self._given - self.names["fuel"]

    @property
    def depth(self) -> int:
        return self.names["deepest"]

    def spend(self, steps: int) -> None:
        self.names["fuel"] -= steps
        if self.names["fuel"] < 0:
            raise Unjudged("step limit")

    def descend(self, depth: int) -> None:
        if depth > self.depth_limit:
            raise Unjudged("recursion limit")
        self.names["deepest"] = depth
