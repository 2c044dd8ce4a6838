"""Edits to a case's one input, and to the entry function's parameters in step with it."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ...oracles.case import POISON, Case, Input, Launch, Operand, c_strides
from ...oracles.dtypes import BY_NUMPY_NAME, DType
from ...oracles.elements import outer_shape
from ...oracles.tree import Layout, Param
from .numbers import Number, array_from

_ALIGNMENT = 16
_LONG_CALL = 72


def assemble(buffers: Sequence[bytes], operands: Sequence[Operand], arguments: int, launch: Launch | None) -> Input:
    """An input with only the bytes that its operands reach. Alignment and overlap stay as they were."""
    kept: list[bytes] = []
    moved = list(operands)
    for buffer in dict.fromkeys(operand.buffer for operand in operands):
        spans = [operand.span() for operand in operands if operand.buffer == buffer]
        low = max(min(start for start, _ in spans), 0) // _ALIGNMENT * _ALIGNMENT
        for position, operand in enumerate(operands):
            if operand.buffer == buffer:
                moved[position] = replace(operand, buffer=len(kept), offset=operand.offset - low)
        kept.append(buffers[buffer][low : max(end for _, end in spans)])
    return Input(tuple(kept), tuple(moved[:arguments]), tuple(moved[arguments:]), launch)


def with_array(input_: Input, position: int, array: np.ndarray) -> Input:
    """The input with one operand set to `array`, in C order in its own buffer. An output takes only type and shape."""
    dtype = BY_NUMPY_NAME[array.dtype.name]
    operands = list(input_.operands)
    operands[position] = Operand(dtype, array.shape, c_strides(dtype, array.shape), len(input_.buffers))
    data = array.tobytes() if position < len(input_.arguments) else POISON * array.nbytes
    return assemble((*input_.buffers, data), operands, len(input_.arguments), input_.launch)


def array_at(input_: Input, position: int) -> np.ndarray:
    return input_.operands[position].view(input_.buffers)


def add_parameter(case: Case, name: str, dtype: DType, value: Number) -> Case:
    """The case with a new first parameter of the entry function, which is passed `value`."""
    function, (input_,) = case.function, case.inputs
    layout = function.layout and Layout(((), *function.layout.inputs), function.layout.outputs)
    kind = "positional" if any(param.kind == "positional" for param in function.params) else "either"
    function = replace(function, params=(Param(name, dtype, kind=kind), *function.params), layout=layout)
    # A failure that needs a long call would keep a broadcast argument to the end, and seem to depend on it.
    outer = outer_shape(case.function, input_)
    shape = outer if math.prod(outer) > _LONG_CALL else ()
    operand = Operand(dtype, shape, c_strides(dtype, shape), len(input_.buffers))
    buffers = (*input_.buffers, array_from(value, dtype).tobytes() * operand.size)
    input_ = assemble(buffers, (operand, *input_.operands), len(input_.arguments) + 1, input_.launch)
    return Case(case.program.with_function(function), case.entry, (input_,))


def drop_parameters(case: Case, positions: Collection[int]) -> Case:
    """The entry function without these parameters, which may be outputs."""
    function, (input_,) = case.function, case.inputs

    def kept(items: Sequence, first: int = 0) -> tuple:
        return tuple(item for position, item in enumerate(items, first) if position not in positions)

    layout = function.layout
    if layout:
        layout = Layout(kept(layout.inputs), kept(layout.outputs, len(layout.inputs)))
    function = replace(function, params=kept(function.params), layout=layout)
    input_ = assemble(input_.buffers, kept(input_.operands), len(kept(input_.arguments)), input_.launch)
    return Case(case.program.with_function(function), case.entry, (input_,))
