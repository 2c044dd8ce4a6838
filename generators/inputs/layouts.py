"""Ways to lay an array out in memory, and to make two arrays overlap."""

from __future__ import annotations

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ...oracles.case import POISON, Operand, c_strides
from ...oracles.dtypes import DType
from ..choices import Choices

# The bytes between an input's elements. Another array may come to lie on them, so they must be valid as Bool.
_FILLER = b"\x01"

LAYOUTS = {
    "contiguous": 3,
    "reversed": 2,
    "stepped": 2,
    "fortran": 2,
    "offset": 1,
    "broadcast": 1,
    "unaligned": 0.7,
    "packed": 0.5,
    "scrambled": 2,
}


def arrange(choices: Choices, layout: str, dtype: DType, shape: tuple[int, ...], buffer: int) -> Operand:
    """An operand in one of `LAYOUTS`. Only under "broadcast" do its elements share memory."""
    if layout == "contiguous":
        return _contiguous(dtype, shape, buffer)
    axes = range(len(shape))
    inner_first = axes[::-1]
    steps = [1] * len(shape)
    offset, stride = 0, dtype.size
    if layout == "fortran":
        inner_first = axes
    elif layout == "offset":
        offset = dtype.size * choices.between(1, 5)
    elif layout == "unaligned":
        offset = choices.between(1, 7)
    elif layout == "packed":
        # One field of an array of records: the stride is no multiple of the element's size.
        offset, stride = choices.below(3), dtype.size + choices.between(1, 3)
    elif layout == "scrambled":
        inner_first = choices.sample(axes, len(shape))
        steps = [choices.pick((1, -1, 2, -2)) for _ in axes]
    elif shape:
        step = choices.between(2, 3) if layout == "stepped" else -1 if layout == "reversed" else 0
        steps[-1 - choices.below(len(shape))] = step

    strides = [0] * len(shape)
    for axis in inner_first:
        extent, step = shape[axis] or 1, steps[axis]
        strides[axis] = stride * step
        if step < 0:
            offset -= (extent - 1) * strides[axis]
        if step:
            stride *= extent * abs(step)
    return Operand(dtype, shape, tuple(strides), buffer, offset)


@lru_cache(maxsize=4096)
def _contiguous(dtype: DType, shape: tuple[int, ...], buffer: int) -> Operand:
    return Operand(dtype, shape, c_strides(dtype, [extent or 1 for extent in shape]), buffer)


def _buffer_size(operand: Operand) -> int:
    size = operand.offset + operand.dtype.size
    for extent, stride in zip(operand.shape, operand.strides, strict=True):
        if stride > 0 and extent:
            size += (extent - 1) * stride
    return size


def filled(operand: Operand, values: np.ndarray) -> bytes:
    """A buffer in which the operand has these values, given in C order."""
    if operand is _contiguous(operand.dtype, operand.shape, operand.buffer):
        return values.tobytes()
    memory = bytearray(_FILLER * _buffer_size(operand))
    if values.size:
        view = np.ndarray(operand.shape, values.dtype, memory, operand.offset, operand.strides)
        view[...] = values.reshape(operand.shape)
    return bytes(memory)


def poisoned(operand: Operand) -> bytes:
    return POISON * _buffer_size(operand)


def is_aligned(operand: Operand) -> bool:
    """Whether the operand is aligned, so that two such operands of one type overlap only by whole elements."""
    return all(step % operand.dtype.size == 0 for step in (operand.offset, *operand.strides))


class Overlap(NamedTuple):
    """One way for two arrays to share memory: the pair by its number, and where the second lies on the first."""

    pair: int
    shift: int  # in elements
    is_reversed: bool


def overlap_as(plan: Overlap, guest: Operand, host: Operand, memory: bytes) -> tuple[Operand, bytes]:
    """Moves `guest` into `host`'s buffer as `plan` says. Returns the moved operand and the grown buffer."""
    offset, strides = guest.offset + plan.shift * guest.dtype.size, guest.strides
    if plan.is_reversed:
        offset, strides = offset + (guest.shape[-1] - 1) * strides[-1], (*strides[:-1], -strides[-1])
    guest = replace(guest, buffer=host.buffer, offset=offset, strides=strides)
    return guest, memory.ljust(_buffer_size(guest), _FILLER)


def overlap(choices: Choices, guest: Operand, host: Operand, memory: bytes) -> tuple[Operand, bytes]:
    """Moves `guest` onto `host`: the very same array, or one shifted. Returns it, and the host's grown buffer."""
    if (guest.shape, guest.dtype.size) == (host.shape, host.dtype.size) and 0 not in host.strides:
        guest = guest if choices.chance(0.25) else replace(host, dtype=guest.dtype)
    shift = choices.pick((0, 0, 1, 1, 2, 3)) * guest.dtype.size
    guest = replace(guest, buffer=host.buffer, offset=guest.offset + shift)
    return guest, memory.ljust(_buffer_size(guest), _FILLER)
