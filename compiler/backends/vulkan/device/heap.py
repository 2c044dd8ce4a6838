"""The memory of arrays that stay on a device.

A shader's pointers are 32-bit offsets in one buffer, so all such arrays share one. Its first `WORK_BYTES` are left for
what each dispatch brings with it. It grows by being copied, which keeps every offset.
"""

from collections import deque
from functools import cache

import numpy as np

from ....errors import DeviceLimit
from ..layout import SHARED_START
from .api import OutOfMemory, VulkanError
from .buffers import Buffer, Copy
from .logical import Device

WORK_BYTES = 1 << 24
_LARGEST_HEAP = SHARED_START
_LARGEST_BLOCK = 1 << 31  # Strides are signed.
_ALIGNMENT = 256  # Whole cache lines of any GPU, and room for a shader's clamped access of eight bytes.
_BYTES_PER_COPY = 1 << 26


class Heap:
    """Hold the device's lock for all but `release`."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self._buffer: Buffer | None = None
        self._ends: dict[int, int] = {}  # of each block, by its offset
        self._released = deque[int]()

    @property
    def buffer(self) -> Buffer:
        if not self.device.is_usable():
            raise VulkanError("the device was lost or hangs, and the arrays that were on it are gone")
        assert self._buffer is not None
        return self._buffer

    @property
    def end(self) -> int:
        """Where the last block ends."""
        self._collect()
        return max(self._ends.values(), default=WORK_BYTES)

    def allocate(self, size: int) -> int:
        """The offset of a new block, in the first gap that it fits."""
        if size >= _LARGEST_BLOCK:
            raise DeviceLimit(f"an array on the device must be under {_LARGEST_BLOCK:,} bytes, not {size:,}")
        self._collect()
        room, offset = -(-max(size, 1) // _ALIGNMENT) * _ALIGNMENT, WORK_BYTES
        for start, end in sorted(self._ends.items()):
            if start - offset >= room:
                break
            offset = end
        self._fit(max([offset + room, *self._ends.values()]) + _ALIGNMENT)
        self._ends[offset] = offset + room
        return offset

    def release(self, offset: int) -> None:
        """Gives a block up. The garbage collector may call this at any moment, so the rest waits for `_collect`."""
        self._released.append(offset)

    def write(self, offset: int, data: np.ndarray) -> None:
        for start in range(0, len(data), _BYTES_PER_COPY):
            part, target = data[start : start + _BYTES_PER_COPY], self.buffer
            mapped = self.device.reserve(len(part))
            mapped.bytes[: len(part)] = part
            self.device.copy(Copy(mapped, 0, target, offset + start, len(part)))

    def read(self, offset: int, data: np.ndarray) -> None:
        for start in range(0, len(data), _BYTES_PER_COPY):
            part, source = data[start : start + _BYTES_PER_COPY], self.buffer
            mapped = self.device.reserve(len(part))
            self.device.copy(Copy(source, offset + start, mapped, 0, len(part)))
            part[:] = mapped.bytes[: len(part)]

    def _collect(self) -> None:
        while self._released:
            del self._ends[self._released.popleft()]

    def _fit(self, size: int) -> None:
        old, most = self._buffer, min(_LARGEST_HEAP, self.device.info.max_allocation)
        if old is not None and size <= old.size:
            return
        if size > most:
            raise DeviceLimit(f"the arrays on the device would need {size:,} bytes, and it holds {most:,} for them")
        try:
            new = self.device.allocate_local(min(most, max(size, 2 * old.size if old else 0)))
        except OutOfMemory as error:
            raise DeviceLimit(f"there is no room for {size:,} bytes of arrays on the device: {error}") from None
        if old is not None:
            self.device.copy(Copy(old, WORK_BYTES, new, WORK_BYTES, old.size - WORK_BYTES))
        self._buffer = new
        if old is not None:
            self.device.free(old)


@cache
def heap_of(device: Device) -> Heap:
    return Heap(device)
