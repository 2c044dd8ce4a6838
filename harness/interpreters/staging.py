"""One input laid out in a flat memory, and the calls on it that NumPy or the Vulkan host would make."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import numpy as np

from ...compiler.backends.vulkan import layout as shader
from ...compiler.ir.exports import Export
from ...compiler.ir.types import U32
from ...compiler.launch import CPU_LIMITS, Launch
from ...oracles.case import Input, Operand, Result, strided_offsets
from ...oracles.compare import compare
from ...oracles.dtypes import BY_NUMPY_NAME, FLOAT16
from .arithmetic import bits_of, extend

_GUARD_BYTES = 32


class Loop(NamedTuple):
    """One call of a ufunc's inner loop. Addresses are offsets in the image."""

    count: int  # pyright: ignore[reportIncompatibleMethodOverride]
    addresses: list[int]
    steps: list[int]
    strides: list[int]
    extents: list[int]


@dataclass(frozen=True)
class Staged:
    """An input in flat memory. `operands` lie in `image`: one for each parameter, then one for a returned value.

    `guards` are the offsets of the bytes between the buffers.
    """

    export: Export
    image: bytes
    operands: tuple[Operand, ...]
    guards: tuple[int, ...] = ()
    launch: Launch | None = None

    @property
    def results(self) -> tuple[Operand, ...]:
        """The operands that hold results, in the oracle's order."""
        export = self.export
        if export.layout:
            return self.operands[len(export.layout.inputs) :]
        arrays = (item for item, each in zip(self.operands, export.parameters, strict=False) if each.shape)
        return (*self.operands[len(export.parameters) :], *arrays)

    @property
    def most_invocations(self) -> int:
        """The most invocations that one dispatch of a shader has."""
        if self.launch:
            return prod(self.launch.groups) * self.launch.invocations
        return max((loop.count for loop in self.loops()), default=0) if self.export.layout else 1

    def is_right(self, memory: bytes, expected: tuple[Result, ...], printed: str = "") -> bool:
        """Whether `memory` holds the expected results, and is otherwise untouched."""
        got = [Result.of(operand.view([memory])) for operand in self.results]
        if self.launch and len(expected) > len(got):
            got.append(Result.of_text(printed))
            if got[-1].shape != expected[-1].shape:
                return False
        rest = bytearray(memory[: len(self.image)])
        for operand in self.results:
            operand.view([rest])[...] = operand.view([self.image])
        return compare(expected, got).agrees and rest == self.image

    def loops(self) -> Iterator[Loop]:
        layout = self.export.layout
        assert layout is not None
        ranks = [len(operand.shape) - len(core) for operand, core in zip(self.operands, layout.cores, strict=True)]
        pairs = list(zip(self.operands, ranks, strict=True))
        outer = np.broadcast_shapes((1,), *(operand.shape[:rank] for operand, rank in pairs))
        steps = [_broadcast_strides(operand, rank, len(outer)) for operand, rank in pairs]
        extents = {
            name: extent
            for (operand, rank), core in zip(pairs, layout.cores, strict=True)
            for name, extent in zip(core, operand.shape[rank:], strict=True)
        }
        strides = [stride for operand, rank in pairs for stride in operand.strides[rank:]]
        rows = [strided_offsets(item.offset, outer[:-1], own[:-1]) for (item, _), own in zip(pairs, steps, strict=True)]
        # A step is never taken after the only element, so it is one that would show.
        last_steps = [
            own[-1] if outer[-1] > 1 else item.dtype.size for (item, _), own in zip(pairs, steps, strict=True)
        ]
        for addresses in zip(*rows, strict=True):
            yield Loop(outer[-1], list(addresses), last_steps, strides, [extents[name] for name in layout.dimensions])

    def scalar_bits(self, position: int) -> list[int]:
        """The parts of a scalar operand, as they lie in memory."""
        operand = self.operands[position]
        size = operand.dtype.part.size
        starts = range(operand.offset, operand.offset + operand.dtype.size, size)
        return [int.from_bytes(self.image[start : start + size], "little") for start in starts]

    def shader_arguments(self, base: int, status: int, scratch: int, limit: int, shift: int = 0) -> list[Dispatch]:
        """The dispatches of a shader whose buffer is at `base`, and holds the image from `shift` on.

        For a workgroup kernel, `status` is the pointer into its control block.
        """
        export = self.export
        if export.layout:
            packer = shader.ufunc_fields(export).packer
            calls = [
                (loop.count, [*(shift + at for at in loop.addresses), *loop.steps, *loop.strides, *loop.extents])
                for loop in self.loops()
            ]
        elif self.launch:
            packer = shader.function_fields(export).packer
            calls = [(self.most_invocations, [status, 0, 0, 0, *self.launch.groups, *self._function_fields(shift)])]
        else:
            packer = shader.function_fields(export).packer
            calls = [(1, [shift + self.operands[-1].offset if export.result else 0, *self._function_fields(shift)])]
        return [Dispatch(n, packer.pack(base, limit, 0, n, status, scratch, *fields)) for n, fields in calls]

    def _function_fields(self, shift: int) -> Iterator[int]:
        for position, (parameter, operand) in enumerate(zip(self.export.parameters, self.operands, strict=False)):
            if parameter.shape:
                yield from (shift + operand.offset, *operand.strides, *operand.shape)
            elif operand.dtype is FLOAT16:
                yield bits_of(parameter.dtype.type, operand.view([self.image])[()])
            else:
                type_ = parameter.dtype.type
                yield from (
                    extend(type_, U32, bits) if type_.bits < 32 else bits for bits in self.scalar_bits(position)
                )


class Dispatch(NamedTuple):
    invocations: int
    arguments: bytes


def stage(export: Export, given: Input) -> Staged:
    """Lays an input out in one image. A ufunc's inputs get their own buffers, as it acts as if they were copied."""
    image = bytearray(_guard(0, _GUARD_BYTES))
    starts: dict[tuple[int, bool], int] = {}
    operands, guards = [], list(range(_GUARD_BYTES))
    for position, operand in enumerate(given.arguments + given.outputs):
        key = operand.buffer, position >= len(given.arguments)
        if key not in starts:
            starts[key] = len(image)
            buffer = given.buffers[operand.buffer]
            image += buffer
            image += _guard(len(image), -len(buffer) % 16 + _GUARD_BYTES)
            guards += range(starts[key] + len(buffer), len(image))
        operands.append(replace(operand, buffer=0, offset=starts[key] + operand.offset))
    if export.result and not export.layout:
        operands.append(Operand(BY_NUMPY_NAME[export.result.numpy_name], (), (), 0, len(image)))
        image += _guard(len(image), _GUARD_BYTES)
    launch = given.launch and Launch(
        given.launch.groups, given.launch.size, given.launch.subgroup_size or CPU_LIMITS.subgroup_size
    )
    return Staged(export, bytes(image), tuple(operands), tuple(guards), launch)


def _guard(start: int, size: int) -> bytes:
    """Returns guard bytes that differ from place to place, so that copying one guard over another shows."""
    return bytes(128 + offset % 127 for offset in range(start, start + size))


def _broadcast_strides(operand: Operand, rank: int, outer_rank: int) -> list[int]:
    own = [stride if extent > 1 else 0 for extent, stride in zip(operand.shape[:rank], operand.strides, strict=False)]
    return [0] * (outer_rank - rank) + own
