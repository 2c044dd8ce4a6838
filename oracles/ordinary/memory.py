"""The memory of a call's arrays: taken with its layout and aliasing, and laid out again between guard bytes."""

from __future__ import annotations

import ctypes
import mmap
import random
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

# What is larger goes in a file, which every process maps. A page is then copied only when it is written.
LARGE_BYTES = 1 << 20
_ALIGNMENT = 64
_GUARD_BYTES = 4096
_CHUNK_BYTES = 1 << 24
_NOISE = random.Random(0).randbytes(3 * _GUARD_BYTES)


@dataclass(frozen=True, slots=True)
class View:
    """An array in one of a call's blocks. `offset` is that of its first element; it and the strides are bytes."""

    dtype: np.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    block: int
    offset: int
    writeable: bool = True

    def array(self, memories: Sequence[memoryview], dtype: np.dtype | None = None) -> np.ndarray:
        array = np.ndarray(self.shape, dtype or self.dtype, memories[self.block], self.offset, self.strides)
        if not self.writeable:
            array.flags.writeable = False
        return array


@dataclass(frozen=True, slots=True)
class Block:
    """The bytes that one array spans, or several that overlap. A file holds them with their guards round them.

    `misalignment` is their address modulo 64.
    """

    data: bytes | Path
    size: int
    misalignment: int

    @property
    def start(self) -> int:
        return _GUARD_BYTES + self.misalignment

    def mapped(self, number: int) -> memoryview:
        """Returns a private copy of the bytes between their guards. `number` is the block's place in its call."""
        if isinstance(self.data, Path):
            with self.data.open("rb") as file:
                return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        before, after = _guards(number, self.misalignment)
        memory = mmap.mmap(-1, len(before) + self.size + len(after))
        memory.write(before + self.data + after)
        return memoryview(memory)


def _guards(number: int, misalignment: int) -> tuple[bytes, bytes]:
    # No two are alike, so a copy from past the end of one array to past the end of another shows.
    noise = _NOISE[number * 131 % (_GUARD_BYTES - _ALIGNMENT) :]
    return noise[: _GUARD_BYTES + misalignment], noise[_GUARD_BYTES + _ALIGNMENT :][:_GUARD_BYTES]


def spans_of(arrays: Sequence[np.ndarray]) -> tuple[list[tuple[int, int]], list[int]]:
    """Merges the address ranges of arrays that overlap. Returns the ranges, and the number of each array's."""
    bounds = [byte_bounds(array) if array.size else (array.ctypes.data,) * 2 for array in arrays]
    groups: list[tuple[int, int, list[int]]] = []
    for index in sorted(range(len(arrays)), key=bounds.__getitem__):
        low, high = bounds[index]
        if groups and low < groups[-1][1]:
            first, last, members = groups.pop()
            groups.append((first, max(last, high), [*members, index]))
        else:
            groups.append((low, high, [index]))
    # In the order of the arguments, so that equal calls are equal wherever they were allocated.
    groups.sort(key=lambda group: min(group[2]))
    numbers = {index: number for number, (*_, members) in enumerate(groups) for index in members}
    return [(low, high) for low, high, _ in groups], [numbers[index] for index in range(len(arrays))]


def take(arrays: Sequence[np.ndarray], folder: Path | None) -> tuple[list[Block], list[View]]:
    """Copies the memory of some arrays, and returns it with a view for each. Large blocks go in `folder`, if given."""
    spans, numbers = spans_of(arrays)
    blocks = []
    for number, (low, high) in enumerate(spans):
        # Only an address that is too odd for its elements is kept: the allocator's choices would vary from run to run.
        members = [array for array, own in zip(arrays, numbers, strict=True) if own == number]
        misalignment = low % max(array.dtype.alignment for array in members)
        source = (ctypes.c_char * (high - low)).from_address(low)
        if folder is None or high - low < LARGE_BYTES:
            blocks.append(Block(source.raw, high - low, misalignment))
            continue
        before, after = _guards(number, misalignment)
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".block", delete=False) as file:
            file.writelines([before, source, after])
        blocks.append(Block(Path(file.name), high - low, misalignment))
    views = [
        View(a.dtype, a.shape, a.strides, n, blocks[n].start + a.ctypes.data - spans[n][0], a.flags.writeable)
        for a, n in zip(arrays, numbers, strict=True)
    ]
    return blocks, views


def first_change(before: memoryview, after: memoryview) -> int | None:
    """Returns the offset of the first byte that differs, or None. It copies nothing large."""
    old, new = np.frombuffer(before, np.uint8), np.frombuffer(after, np.uint8)
    for start in range(0, len(old), _CHUNK_BYTES):
        differs = old[start : start + _CHUNK_BYTES] != new[start : start + _CHUNK_BYTES]
        if differs.any():
            return start + int(differs.argmax())
    return None
