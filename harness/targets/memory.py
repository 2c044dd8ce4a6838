"""Inputs laid out between guard bytes, and the memory that native code sees.

An input is staged once, as one image and plain tuples, since it crosses a pipe for every target.
"""

from __future__ import annotations

import ctypes
import mmap
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...oracles.case import Input, Launch, Operand

# NumPy's name of the dtype, the shape, the offset in the image, and the strides.
View = tuple[str, tuple[int, ...], int, tuple[int, ...]]

GUARD_BYTES = _ALIGNMENT = 64
_MARGIN_BYTES = 4096
_FENCE_BYTES = 1 << 24
# No two guards are alike, so a copy that runs from past the end of one array to past the end of another shows.
_NOISE = random.Random(0).randbytes(2 * _MARGIN_BYTES)
_BEFORE, _AFTER = _NOISE[:_MARGIN_BYTES], _NOISE[_MARGIN_BYTES:]


class CallImage(NamedTuple):
    image: bytes
    arguments: tuple[View, ...]
    outputs: tuple[View, ...]
    launch: Launch | None = None


def _image_and_starts(given: Input) -> tuple[bytes, list[int]]:
    pieces, starts, size = [], [], 0
    for number, buffer in enumerate((*given.buffers, b"")):
        guard_start = number * 131 % _MARGIN_BYTES
        guard = _NOISE[guard_start : guard_start + GUARD_BYTES + -size % _ALIGNMENT]
        pieces += (guard, buffer)
        starts.append(size + len(guard))
        size += len(guard) + len(buffer)
    return b"".join(pieces), starts


def stage(given: Input) -> CallImage:
    image, starts = _image_and_starts(given)

    def views(operands: Sequence[Operand]) -> tuple[View, ...]:
        return tuple([(o.dtype.numpy_name, o.shape, starts[o.buffer] + o.offset, o.strides) for o in operands])

    return CallImage(image, views(given.arguments), views(given.outputs), given.launch)


def buffers_as_staged(given: Input, margin: int) -> list[bytes]:
    """Returns each buffer with the `margin` bytes on each side of it in the image, which has at least GUARD_BYTES."""
    image, starts = _image_and_starts(given)
    ends = (start + len(buffer) for start, buffer in zip(starts, given.buffers, strict=False))
    return [image[start - margin : end + margin] for start, end in zip(starts, ends, strict=False)]


def array_in(memory: bytes | bytearray | memoryview, view: View) -> np.ndarray:
    dtype, shape, offset, strides = view
    return np.ndarray(shape, dtype, memory, offset if 0 not in shape else min(max(offset, 0), len(memory)), strides)


def stray_offset(before: bytes, after: bytes, writable: Sequence[View]) -> int | None:
    """The first byte that changed although it is no element of a writable array."""
    undone = bytearray(after)
    for dtype, shape, offset, strides in writable:
        if 0 not in shape:
            raw = (np.void, np.dtype(dtype).itemsize)
            np.ndarray(shape, raw, undone, offset, strides)[...] = np.ndarray(shape, raw, before, offset, strides)
    if undone == before:
        return None
    return int(np.flatnonzero(np.frombuffer(undone, np.uint8) != np.frombuffer(before, np.uint8))[0])


class Arena:
    """Room for one image at a time, between checked margins, between pages that cannot be touched."""

    def __init__(self, capacity: int) -> None:
        usable = capacity + 2 * _MARGIN_BYTES
        usable += -usable % mmap.PAGESIZE
        self._map = mmap.mmap(-1, usable + 2 * _FENCE_BYTES, flags=mmap.MAP_PRIVATE)
        address = ctypes.addressof(ctypes.c_char.from_buffer(self._map))
        for fence in (address, address + _FENCE_BYTES + usable):
            ctypes.CDLL(None).mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(_FENCE_BYTES), 0)
        self._start = self._end = _FENCE_BYTES + _MARGIN_BYTES
        self.memory = memoryview(self._map)[self._start : self._start + capacity]

    def load(self, image: bytes) -> None:
        self._end = self._start + len(image)
        self._map[_FENCE_BYTES : self._end + _MARGIN_BYTES] = b"".join((_BEFORE, image, _AFTER))

    def image(self) -> bytes:
        return self._map[self._start : self._end]

    def margins_intact(self) -> bool:
        return (
            self._map[_FENCE_BYTES : self._start] == _BEFORE
            and self._map[self._end : self._end + _MARGIN_BYTES] == _AFTER
        )
