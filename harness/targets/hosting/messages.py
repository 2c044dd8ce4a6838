"""Carries the operands of one call to another process and back, each between guard bytes."""

from __future__ import annotations

import ctypes
import random
from collections.abc import Sequence
from typing import NamedTuple

from ..outcomes import Outcome, Trouble
from .host import HostFailure

_ALIGNMENT = 64
_MARGIN_BYTES = 4096
_NOISE = random.Random(1).randbytes(3 * _MARGIN_BYTES)


class Span(NamedTuple):
    """An operand in this process: the address of its first element, and the bytes from `low` up to `high`."""

    address: int
    low: int
    high: int

    @staticmethod
    def of(address: int, size: int, shape: Sequence[int], strides: Sequence[int]) -> Span:
        if 0 in shape:
            return Span(address, address, address)
        reaches = [(extent - 1) * stride for extent, stride in zip(shape, strides, strict=True)]
        below, above = (sum(reach for reach in reaches if reach * sign > 0) for sign in (-1, 1))
        return Span(address, address + below, address + above + size)


class _Piece(NamedTuple):
    low: int
    high: int
    offset: int


class PackedArrays:
    """Operands copied into one `memory`, keeping their overlaps and alignment. A guard is an offset and a size."""

    def __init__(self, spans: Sequence[Span]) -> None:
        self._spans = spans
        self._pieces: list[_Piece] = []
        self.guards: list[tuple[int, int]] = []
        parts, size = [], 0
        for number, (low, high) in enumerate(_merged(spans)):
            least = _ALIGNMENT if number else _MARGIN_BYTES
            length = least + (low - size - least) % _ALIGNMENT
            start = number * 131 % _MARGIN_BYTES
            parts += (_NOISE[start : start + length], ctypes.string_at(low, high - low))
            self.guards.append((size, length))
            self._pieces.append(_Piece(low, high, size + length))
            size += length + high - low
        self.guards.append((size, _MARGIN_BYTES + -size % _ALIGNMENT))
        self.memory = b"".join([*parts, _NOISE[-self.guards[-1][1] :]])
        self.offsets = [self._offset(span) for span in spans]

    def unpack(self, after: bytes) -> None:
        """Copies changed operands back, for the caller's own checks. Raises HostFailure if a guard has changed."""
        for start, size in self.guards:
            if after[start : start + size] != self.memory[start : start + size]:
                at = next(at for at in range(start, start + size) if after[at] != self.memory[at])
                raise HostFailure(Trouble(Outcome.STRAY_WRITE, self._place(at)))
        for low, high, offset in self._pieces:
            if (data := after[offset : offset + high - low]) != self.memory[offset : offset + high - low]:
                ctypes.memmove(low, data, len(data))

    def _offset(self, span: Span) -> int:
        if span.low == span.high:
            return _MARGIN_BYTES // 2 + span.address % _ALIGNMENT
        piece = next(piece for piece in self._pieces if piece.low <= span.low < piece.high)
        return piece.offset + span.address - piece.low

    def _place(self, at: int) -> str:
        places = []
        for number, (span, offset) in enumerate(zip(self._spans, self.offsets, strict=True)):
            low, high = offset + span.low - span.address, offset + span.high - span.address
            before = (low - at, f"it wrote at byte {at - low}, before the start of operand {number}")
            after = (at - high + 1, f"it wrote at byte {at - high} past the end of operand {number}")
            places.append(before if at < low else after)
        return min(places, default=(0, "it wrote far outside every array"))[1]


def _merged(spans: Sequence[Span]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for low, high in sorted((span.low, span.high) for span in spans if span.low < span.high):
        if merged and low < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(high, merged[-1][1]))
        else:
            merged.append((low, high))
    return merged
