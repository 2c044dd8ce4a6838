"""The outer elements of a call of a ufunc, each of which is one evaluation of the kernel."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from .case import Input, Operand, Result, c_strides, contiguous_input
from .tree import Function


def outer_shape(function: Function, given: Input) -> tuple[int, ...]:
    """The shape that a ufunc call loops over. It is () for an undecorated function, which runs once."""
    if not given.outputs:
        return ()
    shape, core = given.outputs[0].shape, function.ufunc_layout.outputs[0]
    return shape[: len(shape) - len(core)]


def one_element(function: Function, given: Input, index: tuple[int, ...]) -> Input:
    """The call at one place of the outer shape, with each core laid out as it was."""

    if not given.outputs:
        return given
    pairs = zip(given.operands, outer_ranks(function, given), strict=True)
    operands = tuple(operand.at(index[len(index) - rank :]) for operand, rank in pairs)
    return Input(given.buffers, operands[: len(given.arguments)], operands[len(given.arguments) :])


def overwritten(function: Function, given: Input, positions: Collection[int]) -> Input:
    """A call of the same shape, in which the elements at these flat positions repeat one of the others.

    An argument keeps its layout, unless several elements share its memory. Then it gets a buffer of its own.
    """
    outer = outer_shape(function, given)
    unwanted = np.zeros(math.prod(outer), bool)
    unwanted[list(positions)] = True
    model = np.unravel_index(int(np.argmin(unwanted)), outer)
    memory = [bytearray(buffer) for buffer in given.buffers]
    arguments = list(given.arguments)
    for number, (operand, rank) in enumerate(zip(given.arguments, outer_ranks(function, given), strict=False)):
        shape = outer + operand.shape[rank:]
        values = np.broadcast_to(operand.view(given.buffers), shape).copy()
        values[unwanted.reshape(outer)] = values[model]
        is_shared = sum(other.buffer == operand.buffer for other in given.arguments) > 1
        if operand.shape != shape or is_shared or len(set(operand.offsets())) < operand.size:
            arguments[number] = Operand(operand.dtype, shape, c_strides(operand.dtype, shape), len(memory))
            memory.append(bytearray(values.tobytes()))
        else:
            operand.view(memory)[...] = values
    return Input(tuple(map(bytes, memory)), tuple(arguments), given.outputs)


def masked(result: Result, count: int, positions: Collection[int]) -> Result:
    """The result of a call with `count` outer elements, with nothing to compare at these positions."""
    written = np.frombuffer(result.written or b"\x01" * math.prod(result.shape), np.uint8).copy()
    written.reshape(count, len(written) // count)[list(positions)] = 0
    return replace(result, written=written.tobytes())


def without_repeats(function: Function, given: Input) -> tuple[Input, np.ndarray]:
    """A call of only the distinct outer elements, and for each element of `given` its position in that call."""
    outer = outer_shape(function, given)
    count = math.prod(outer)
    arrays = []
    for operand, rank in zip(given.arguments, outer_ranks(function, given), strict=False):
        core = operand.shape[rank:]
        arrays.append(np.broadcast_to(operand.view(given.buffers), outer + core).copy().reshape(count, *core))
    # The column of zeros gives a width to rows whose cores are all empty.
    columns = [array.reshape(count, array.size // count).view(np.uint8) for array in arrays]
    rows = np.hstack([*columns, np.zeros((count, 1), np.uint8)])
    numbers: dict[bytes, int] = {}
    keys = rows.view(f"V{rows.shape[1]}").ravel().tolist()
    positions = np.array([numbers.setdefault(key, len(numbers)) for key in keys])
    firsts = np.unique(positions, return_index=True)[1]
    outputs = [(output.dtype, (len(firsts), *output.shape[len(outer) :])) for output in given.outputs]
    return contiguous_input([array[firsts] for array in arrays], outputs), positions


def with_repeats(result: Result, shape: tuple[int, ...], positions: np.ndarray) -> Result:
    """Expands a result of the call from `without_repeats` to that of the original call, which has this shape."""
    written = result.written and np.frombuffer(result.written, np.uint8).reshape(result.shape)[positions].tobytes()
    return Result(result.dtype, shape, result.array()[positions].tobytes(), written)


def outer_ranks(function: Function, given: Input) -> list[int]:
    """For each operand, the number of axes that the call loops over."""
    pairs = zip(given.operands, function.ufunc_layout.cores, strict=False)
    return [len(operand.shape) - len(core) if function.is_ufunc else 0 for operand, core in pairs]
