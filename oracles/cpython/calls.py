"""Makes one call of a translated function: from an input's bytes to Python values, and back to results."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np

from ..case import Input, Operand, Result
from ..checker import Instance
from ..dtypes import ArrayType, DType
from ..elements import outer_shape, with_repeats, without_repeats
from ..errors import CaseError
from ..tree import Function, Layout
from .operations import Compute
from .runtime import InputRow, Invalid, OutputRow, SharedRow, flatten, nest

Shape = tuple[int, ...]

# In a call with more outer elements than this, equal ones are evaluated once.
_FEW_ELEMENTS = 72


def call(compute: Compute, instance: Instance, given: Input) -> tuple[tuple[Result, ...], list[int] | None]:
    """Runs a call. Returns its results and, if equal outer elements shared evaluations, which one each used."""
    function = cast(Function, instance.function)
    _check_operands(function, instance, given)
    if not function.is_ufunc:
        return _call_plain(compute, function, given), None
    outer = _outer_shape(function.ufunc_layout, given)
    if _overlap(given.outputs):
        raise Invalid("the outputs overlap")
    if math.prod(outer) <= _FEW_ELEMENTS:
        return _call_ufunc(compute, function, outer, given), None
    distinct, positions = without_repeats(function, given)
    results = _call_ufunc(compute, function, outer_shape(function, distinct), distinct)
    pairs = zip(results, given.outputs, strict=True)
    return tuple(with_repeats(result, output.shape, positions) for result, output in pairs), positions.tolist()


def _call_ufunc(compute: Compute, function: Function, outer: Shape, given: Input) -> tuple[Result, ...]:
    if function.kind == "guvectorize":
        return _call_gufunc(compute, function, outer, given)
    columns = [_elements(operand, given, outer) for operand in given.arguments]
    return (_result(given.outputs[0].dtype, outer, [compute(1, *row) for row in zip(*columns, strict=True)]),)


def _call_gufunc(compute: Compute, function: Function, outer: Shape, given: Input) -> tuple[Result, ...]:
    count = math.prod(outer)
    columns = []
    for param, operand, names in zip(function.params, given.arguments, function.ufunc_layout.inputs, strict=False):
        core = operand.shape[len(operand.shape) - len(names) :]
        flat = _elements(operand, given, outer + core)
        columns.append(flat if isinstance(param.type, DType) else nest((count, *(core or (1,))), flat, InputRow))
    outputs = [
        nest((count, *(operand.shape[len(outer) :] or (1,))), [None] * operand.size, OutputRow)
        for operand in given.outputs
    ]
    for arguments in zip(*columns, *outputs, strict=True):
        compute(1, *arguments)
    return tuple(
        _result(item.dtype, item.shape, flatten(rows)) for item, rows in zip(given.outputs, outputs, strict=True)
    )


def _call_plain(compute: Compute, function: Function, given: Input) -> tuple[Result, ...]:
    pairs = list(zip(function.params, given.arguments, strict=True))
    arrays = [operand for param, operand in pairs if isinstance(param.type, ArrayType)]
    sharers = {
        buffer: [item for item in arrays if item.buffer == buffer] for buffer in {item.buffer for item in arrays}
    }
    # Bytes are slow, so only arrays that can see one another's stores are left in them.
    shared = {buffer: bytearray(given.buffers[buffer]) for buffer, items in sharers.items() if _overlap(items)}
    arguments = []
    for param, operand in pairs:
        if isinstance(param.type, DType):
            arguments += _elements(operand, given, ())
        elif operand.buffer in shared:
            punned = _is_punned(sharers[operand.buffer])
            make_row = partial(SharedRow, operand.dtype, shared[operand.buffer], punned=punned)
            arguments.append(nest(operand.shape, operand.offsets(), make_row))
        else:
            arguments.append(nest(operand.shape, _elements(operand, given, operand.shape), list))
    returned = compute(1, *arguments)
    memory = [shared.get(number, buffer) for number, buffer in enumerate(given.buffers)]
    results = [_result(function.returns, (), [returned])] if function.returns else []
    for (param, operand), argument in zip(pairs, arguments, strict=True):
        if isinstance(param.type, DType):
            continue
        if operand.buffer in shared:
            results.append(Result.of(operand.view(memory)))
        else:
            results.append(_result(operand.dtype, operand.shape, flatten(argument)))
    return tuple(results)


def _elements(operand: Operand, given: Input, shape: Shape) -> list[Any]:
    view = operand.view(given.buffers)
    if operand.dtype.is_bool and view.tobytes().strip(b"\0\1"):
        raise Invalid("a Bool argument is a byte that is neither 0 nor 1")
    return (view if view.shape == shape else np.broadcast_to(view, shape)).ravel().tolist()


def _result(dtype: DType, shape: Shape, values: list[Any]) -> Result:
    written = None
    if None in values:
        written = bytes([value is not None for value in values])
        values = [0 if value is None else value for value in values]
    try:
        array = np.array(values, dtype.numpy_name)
    except OverflowError:  # Under a wrong meaning, an integer can be out of range until memory cuts it down.
        array = np.array([value % (1 << 64) for value in values], np.uint64).astype(dtype.numpy_name)
    return Result(dtype, shape, array.tobytes(), written)


def _overlap(operands: Sequence[Operand]) -> bool:
    """Whether any byte belongs to two elements."""
    if len({operand.buffer for operand in operands}) == len(operands) and all(map(_is_spread_out, operands)):
        return False
    elements = sorted((item.buffer, offset, item.dtype.size) for item in operands for offset in item.offsets())
    return any(a[0] == b[0] and a[1] + a[2] > b[1] for a, b in itertools.pairwise(elements))


def _is_spread_out(operand: Operand) -> bool:
    """Whether each stride clears all that the smaller ones reach: a quick proof that no elements overlap."""
    reach = operand.dtype.size
    for stride, extent in sorted(zip(map(abs, operand.strides), operand.shape, strict=True)):
        if extent > 1 and stride < reach:
            return False
        reach += stride * max(extent - 1, 0)
    return True


def _is_punned(operands: Sequence[Operand]) -> bool:
    return len({(item.dtype, offset % item.dtype.size) for item in operands for offset in item.offsets()}) > 1


def _check_operands(function: Function, instance: Instance, given: Input) -> None:
    types = [*instance.params, function.returns] if function.kind == "vectorize" else instance.params
    outputs = len(function.ufunc_layout.outputs) if function.is_ufunc else 0
    if (len(given.arguments), len(given.outputs)) != (len(types) - outputs, outputs):
        raise CaseError(f"{function.name} takes {len(types) - outputs} arguments and {outputs} outputs")
    if given.launch and function.kind != "workgroup":
        raise CaseError(f"{function.name} takes no launch")
    for number, (wanted, operand) in enumerate(zip(types, given.operands, strict=True)):
        dtype, rank = (wanted.dtype, wanted.rank) if isinstance(wanted, ArrayType) else (wanted, 0)
        if operand.dtype is not dtype or (not function.is_ufunc and len(operand.shape) != rank):
            found = f"{operand.dtype} of shape {operand.shape}"
            raise CaseError(f"operand {number} of {function.name} must be {wanted}, not {found}")


def _outer_shape(layout: Layout, given: Input) -> Shape:
    extents: dict[str, int] = {}
    outers = []
    for names, operand in zip(layout.cores, given.operands, strict=True):
        split = len(operand.shape) - len(names)
        core = zip(names, operand.shape[split:], strict=False)
        if split < 0 or any(extents.setdefault(name, extent) != extent for name, extent in core):
            raise CaseError(f'an operand of shape {operand.shape} does not fit the layout "{layout}"')
        outers.append(operand.shape[:split])
    outer = outers[-1]
    fits = all(shape == outer for shape in outers[len(layout.inputs) :]) and all(
        len(shape) <= len(outer) and all(a in (1, b) for a, b in zip(shape[::-1], outer[::-1], strict=False))
        for shape in outers
        if shape != outer
    )
    if not fits:
        raise CaseError(f"the outer shapes {outers} do not broadcast to that of the outputs")
    return outer
