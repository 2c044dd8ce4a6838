"""Moves strided operands between host memory and the device's buffer.

An operand keeps its strides on the device, so the kernel really reads through them. Only elements that the kernel
stored to are written back: another thread may be using the rest, and the gaps between them.
"""

import ctypes
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ...errors import DeviceLimit
from .device.buffers import Buffer
from .layout import ALIGNMENT, align

_SPARSE_BYTES = 1 << 16
_SPARSE_RATIO = 4
_DILATION = 8  # the widest alignment that an element needs
_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)} | {16: np.dtype("V16")}
_Anywhere = ctypes.c_char * (1 << 56)


class Operand(NamedTuple):
    """An array in host memory."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype


class Placed(NamedTuple):
    """The same array in the device's buffer. `offset` is that of its first element."""

    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype


class StagedOperand(NamedTuple):
    host: Operand
    placed: Placed
    span: tuple[int, int] | None  # its bytes about the first element, if they lie on the device just as on the host

    @property
    def start(self) -> int:
        """Where the room that `stage_apart` gave it begins."""
        return self.placed.offset + (self.span[0] if self.span else 0)


def stage_apart(operands: Sequence[Operand], start: int) -> tuple[list[StagedOperand], int]:
    """Gives each operand room of its own from `start` on, so that none overlaps another. Also returns the end.

    One whose strides are not aligned, or that would waste much of its room, is packed.
    """
    staged = []
    for operand in operands:
        _, shape, _, dtype = operand
        strides, low, high = _reach(operand)
        room = high - low
        if _is_aligned(strides, dtype) and (room <= _SPARSE_BYTES or room <= _SPARSE_RATIO * _bytes(operand)):
            staged.append(StagedOperand(operand, Placed(start - low, shape, strides, dtype), (low, high)))
        else:
            strides, room = _packed(shape, strides, dtype.itemsize)
            staged.append(StagedOperand(operand, Placed(start, shape, strides, dtype), None))
        start += align(room)
    return staged, start


def stage_together(operands: Sequence[Operand], stored: Sequence[bool], start: int) -> tuple[list[StagedOperand], int]:
    """Like `stage_apart`, but elements that share memory on the host share it on the device.

    `stored` says which operands the kernel may store to. Sharing among the others cannot be observed.
    """
    staged: dict[int, StagedOperand] = {}
    reaches = [_reach(operand) for operand in operands]
    for low, high, members in _overlapping(operands, reaches):
        widest = max((operands[index] for index in members), key=lambda operand: operand.dtype.alignment)
        shift = (low - widest.address) % _DILATION
        aligned = all(
            _is_aligned((operands[index].address - low + shift, *reaches[index][0]), operands[index].dtype)
            for index in members
        )
        if not aligned and not any(stored[index] for index in members):
            apart, start = stage_apart([operands[index] for index in members], start)
            staged.update(zip(members, apart, strict=True))
            continue
        if not aligned:
            _refuse_torn_elements([operands[index] for index in members])
        # Multiplying every distance by 8 aligns everything, and keeps which elements are the same.
        origin, scale = (start + shift, 1) if aligned else (start, _DILATION)
        for index in members:
            operand, (strides, first, last) = operands[index], reaches[index]
            scaled = tuple([scale * stride for stride in strides])
            placed = Placed(origin + scale * (operand.address - low), operand.shape, scaled, operand.dtype)
            staged[index] = StagedOperand(operand, placed, (first, last) if aligned else None)
        start += align(scale * (high - low)) + ALIGNMENT
    return [staged[index] for index in range(len(operands))], start


def upload(staged: StagedOperand, buffer: Buffer) -> None:
    if staged.span:
        low, high = staged.span
        ctypes.memmove(buffer.host_address + staged.placed.offset + low, staged.host.address + low, high - low)
    else:
        _on_device(staged, buffer)[...] = _on_host(staged)


def snapshot(staged: StagedOperand, buffer: Buffer) -> np.ndarray:
    """A copy of the operand's elements on the device."""
    return _on_device(staged, buffer).copy("K")


class Stores(NamedTuple):
    """What a dispatch left in one operand."""

    host: np.ndarray
    values: np.ndarray
    changed: np.ndarray | None  # None: all of them

    def detached(self) -> "Stores":
        """The same stores, no longer read from the buffer, which the next dispatch overwrites."""
        return self._replace(values=self.values.copy("K"))

    def write_back(self, rows: slice = slice(None)) -> None:
        if self.changed is None:
            self.host[rows] = self.values[rows]
        else:
            np.copyto(self.host[rows], self.values[rows], where=self.changed[rows])


def stores(staged: StagedOperand, buffer: Buffer, before: np.ndarray | None) -> Stores:
    """The elements that differ from the snapshot `before`, or all of them if there is none.

    A store that left an element as it was is dropped, which is as if it had come before any other thread's.
    """
    values = _on_device(staged, buffer)
    changed = None if before is None else values != before
    is_whole = changed is None or np.count_nonzero(changed) == changed.size
    return Stores(_on_host(staged), values, None if is_whole else changed)


def _on_host(staged: StagedOperand) -> np.ndarray:
    strides, low, _ = _reach(staged.host)
    return _elements(staged.placed, memoryview(_Anywhere.from_address(staged.host.address + low)), -low, strides)


def _on_device(staged: StagedOperand, buffer: Buffer) -> np.ndarray:
    return _elements(staged.placed, buffer.bytes, staged.placed.offset, staged.placed.strides)


def _elements(placed: Placed, memory: memoryview | np.ndarray, offset: int, strides: tuple[int, ...]) -> np.ndarray:
    """An operand's elements as bits, with each repeated element only once."""
    shape = placed.shape
    if 0 in placed.strides:
        shape = [extent if stride else min(extent, 1) for extent, stride in zip(shape, placed.strides, strict=True)]
    return np.ndarray(shape, _BITS[placed.dtype.itemsize], memory, offset, strides)


def _bytes(operand: Operand) -> int:
    return prod(operand.shape) * operand.dtype.itemsize


def _reach(operand: Operand) -> tuple[tuple[int, ...], int, int]:
    """The strides, with 0 for any that is never taken, and the range of bytes about the first element."""
    if 0 in operand.shape:
        return (0,) * len(operand.shape), 0, 0
    strides, low, high = [], 0, operand.dtype.itemsize
    for extent, stride in zip(operand.shape, operand.strides, strict=True):
        strides.append(stride if extent > 1 else 0)
        if stride < 0:
            low += (extent - 1) * stride
        else:
            high += (extent - 1) * stride
    return tuple(strides), low, high


def _is_aligned(distances: Sequence[int], dtype: np.dtype) -> bool:
    alignment = dtype.alignment
    return not any([distance % alignment for distance in distances])


def _packed(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> tuple[tuple[int, ...], int]:
    """Strides in C order, and the size that they span. An axis that repeats one element goes on doing so."""
    packed = []
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        packed.append(size if stride else 0)
        size *= extent if stride else 1
    return tuple(reversed(packed)), size


def _overlapping(
    operands: Sequence[Operand], reaches: Sequence[tuple[object, int, int]]
) -> list[tuple[int, int, list[int]]]:
    """The ranges of host memory that the operands cover, each with the indices of those in it."""
    spans = [(each.address + low, each.address + high) for each, (_, low, high) in zip(operands, reaches, strict=True)]
    groups: list[tuple[int, int, list[int]]] = []
    for index in sorted(range(len(spans)), key=spans.__getitem__):
        low, high = spans[index]
        if groups and low < groups[-1][1]:
            low, previous_high, members = groups.pop()
            groups.append((low, max(high, previous_high), [*members, index]))
        else:
            groups.append((low, high, [index]))
    return groups


def _refuse_torn_elements(operands: Sequence[Operand]) -> None:
    addresses = [_addresses(operand) for operand in operands]
    starts = np.unique(np.concatenate(addresses))
    for operand, own in zip(operands, addresses, strict=True):
        inside = np.searchsorted(starts, own + operand.dtype.itemsize) - np.searchsorted(starts, own, side="right")
        if inside.any():
            raise DeviceLimit("Vulkan cannot address unaligned arrays whose elements partly overlap one another")


def _addresses(operand: Operand) -> np.ndarray:
    addresses = np.array([operand.address], np.int64)
    for extent, stride in zip(operand.shape, operand.strides, strict=True):
        addresses = np.add.outer(addresses, np.arange(extent if stride else min(extent, 1)) * stride).ravel()
    return addresses
