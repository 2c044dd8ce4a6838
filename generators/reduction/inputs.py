"""Passes that leave the program alone and shrink shapes, layouts and values."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from ...oracles.case import Case, Input, Operand
from ...oracles.elements import outer_ranks
from ...oracles.tree import Function
from .numbers import Number, array_from, simpler
from .operands import array_at, assemble, with_array
from .subject import Subject, chunks

_MOST_CALLS = 64
_MOST_ELEMENTS = 64
_LONG = 16


def pick_one_call(subject: Subject) -> Iterator[Case]:
    """Cuts the input to one element of a ufunc's outer loop, with no outer dimensions left."""
    input_ = subject.input
    operands, ranks = input_.operands, outer_ranks(subject.case.function, input_)
    outer = np.broadcast_shapes(*(operand.shape[:rank] for operand, rank in zip(operands, ranks, strict=True)))
    for index in islice(np.ndindex(outer), _MOST_CALLS) if outer else ():
        picked = [operand.at(index[len(outer) - rank :]) for operand, rank in zip(operands, ranks, strict=True)]
        yield subject.with_input(assemble(input_.buffers, picked, len(input_.arguments), None))


def shrink_shapes(subject: Subject) -> Iterator[Case]:
    """Keeps part of one dimension, in every operand that has it."""
    for axes, extent in _extents(subject):
        lengths = sorted({length for length in (1, 2, extent // 2, extent - 1) if 0 < length < extent})
        yield from (_cut(subject, axes, start, length) for length in lengths for start in (0, extent - length))


def shorten(subject: Subject) -> Iterator[Case]:
    """Cuts each long dimension, to lengths that close in on the shortest that fails within a few rounds.

    Taking off a power of two is a bisection, and keeps the remainder that a fault in a loop's tail depends on.
    """
    for axes, extent in _extents(subject):
        if extent <= _LONG:
            continue
        powers = [1 << bit for bit in range(extent.bit_length())]
        lengths = {length for power in powers for length in (power + 1, extent % power, extent - power)}
        cuts = {(length, 0) for length in lengths} | {(extent - power, power) for power in powers}
        yield from (_cut(subject, axes, start, length) for length, start in sorted(cuts) if 0 < length < extent)


def _extents(subject: Subject) -> list[tuple[list[tuple[int, int]], int]]:
    """Each group of (operand, axis) that changes together, with its extent. Axes that broadcast are left out."""
    operands, groups = subject.input.operands, {}
    for axes in _dimensions(subject.case.function, subject.input):
        extent = max(operands[position].shape[axis] for position, axis in axes)
        groups[tuple(place for place in axes if operands[place[0]].shape[place[1]] == extent)] = extent
    return [(list(axes), extent) for axes, extent in groups.items()]


def _cut(subject: Subject, axes: list[tuple[int, int]], start: int, length: int) -> Case:
    input_ = subject.input
    operands = list(input_.operands)
    for position, axis in axes:
        operands[position] = _sliced(operands[position], axis, start, length)
    return subject.with_input(assemble(input_.buffers, operands, len(input_.arguments), input_.launch))


def shorten_with_counts(subject: Subject) -> Iterator[Case]:
    """As `shorten`, with each integer argument that equalled the old length set to the new one."""
    old = {extent for _, extent in _extents(subject) if extent > _LONG}
    counts = [
        position
        for position, operand in enumerate(subject.input.arguments)
        if operand.dtype.is_integer and operand.size == 1 and array_at(subject.input, position).item() in old
    ]
    for case in shorten(subject) if counts else ():
        (input_,) = case.inputs
        for before, after in zip(subject.input.operands, input_.operands, strict=True):
            lengths = dict(zip(before.shape, after.shape, strict=True))
            for position in counts:
                count = array_at(input_, position)
                if lengths.get(count.item(), count.item()) < count.item():
                    input_ = with_array(input_, position, np.full_like(count, lengths[count.item()]))
        yield subject.with_input(input_)


def _dimensions(function: Function, input_: Input) -> list[list[tuple[int, int]]]:
    """Groups of (operand, axis) that change together."""
    cores = function.layout.cores if function.layout else None
    groups: dict[Hashable, list[tuple[int, int]]] = {}
    for position, (operand, outer) in enumerate(zip(input_.operands, outer_ranks(function, input_), strict=True)):
        for axis, extent in enumerate(operand.shape):
            if axis < outer:
                labels = [axis - outer]
            elif cores:
                labels = [cores[position][axis - outer], ("extent", extent)]
            else:
                labels = [("extent", extent), (position, axis)]
            for label in labels:
                groups.setdefault(label, []).append((position, axis))
    return list(groups.values())


def _sliced(operand: Operand, axis: int, start: int, length: int) -> Operand:
    shape = (*operand.shape[:axis], length, *operand.shape[axis + 1 :])
    return replace(operand, shape=shape, offset=operand.offset + start * operand.strides[axis])


def simplify_layouts(subject: Subject) -> Iterator[Case]:
    """Puts operands in C order, each in a buffer of its own: all of them at first, and then fewer."""
    for start, end in chunks(len(subject.input.operands)):
        input_ = subject.input
        for position in range(start, end):
            input_ = with_array(input_, position, array_at(input_, position))
        yield subject.with_input(input_)


def simplify_values(subject: Subject) -> Iterator[Case]:
    """Sets runs of elements to 0 or 1, and then each element to a simpler number."""
    input_ = subject.input
    for operand in input_.arguments:
        offsets = list(dict.fromkeys(operand.offsets()))
        for start, end in islice(chunks(len(offsets)), _MOST_ELEMENTS):
            if end - start > 1:
                yield from (subject.with_input(_filled(input_, operand, offsets[start:end], value)) for value in (0, 1))
        for offset in offsets[:_MOST_ELEMENTS]:
            old = replace(operand, shape=(), strides=(), offset=offset).view(input_.buffers).item()
            for value in simpler(old):
                if not operand.dtype.is_integer or operand.dtype.min <= value.real <= operand.dtype.max:
                    yield subject.with_input(_filled(input_, operand, [offset], value))


def _filled(input_: Input, operand: Operand, offsets: list[int], value: Number) -> Input:
    data, element = bytearray(input_.buffers[operand.buffer]), array_from(value, operand.dtype).tobytes()
    for offset in offsets:
        data[offset : offset + len(element)] = element
    buffers = (*input_.buffers[: operand.buffer], bytes(data), *input_.buffers[operand.buffer + 1 :])
    return replace(input_, buffers=buffers)
