"""A ufunc's call on arrays that stay on the device. NumPy cannot see their memory, so the broadcasting is ours."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np

from ...ir.exports import Export
from .arrays import DeviceArray, location, upload_array
from .device.heap import WORK_BYTES, Heap, heap_of
from .layout import ufunc_fields
from .shader import Shader

Axis = tuple[int, list[int]]  # of the loop: its extent, and each operand's step along it


def is_resident(args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    """Whether an operand of this call of a ufunc is on a device."""
    return any(isinstance(each, DeviceArray) for each in (*args, *_as_tuple(kwargs.get("out"))))


def call_resident(export: Export, shader: Shader, ufunc: np.ufunc, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Runs the ufunc and returns its outputs, which are on the device. Inputs on the host are copied there first."""
    assert export.layout is not None
    given = _operands(ufunc, args, kwargs)
    dtypes = [np.dtype(dtype.numpy_name) for dtype in export.operand_dtypes]
    for position, (operand, dtype) in enumerate(zip(given, dtypes, strict=True), 1):
        if isinstance(operand, DeviceArray) and operand.dtype != dtype:
            raise TypeError(f"operand {position} of {export.name}() must be {dtype} on the device, not {operand.dtype}")
    inputs, outputs = given[: ufunc.nin], given[ufunc.nin :]
    # Raises NumPy's own error for an input that does not convert safely.
    ufunc.resolve_dtypes((*map(_dtype_or_weak_type, inputs), *[None] * ufunc.nout))
    with shader.device.lock:
        heap = heap_of(shader.usable_device())
        inputs = [
            each if isinstance(each, DeviceArray) else upload_array(heap, np.asarray(each, dtype))
            for each, dtype in zip(inputs, dtypes, strict=False)
        ]
        loop, extents = _shapes(export, [*inputs, *outputs])
        outputs = [
            DeviceArray(heap, (*loop, *[extents[name] for name in core]), dtype) if each is None else each
            for each, core, dtype in zip(outputs, export.layout.outputs, dtypes[ufunc.nin :], strict=True)
        ]
        if export.result is None:
            # As in NumPy, a gufunc reads its inputs as they were before the call.
            inputs = [each.copy() if any(each is output for output in outputs) else each for each in inputs]
        _run(export, shader, heap, [*inputs, *outputs], loop, list(extents.values()))
    return outputs[0] if len(outputs) == 1 else tuple(outputs)


def _as_tuple(out: Any) -> tuple[Any, ...]:
    return out if type(out) is tuple else () if out is None else (out,)


def _operands(ufunc: np.ufunc, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
    """The inputs and then the outputs, with None for an output that is to be made."""
    name, out = ufunc.__name__, _as_tuple(kwargs.get("out"))
    if others := kwargs.keys() - {"out"}:
        raise TypeError(f"{name}() takes no `{min(others)}` with an array on the device")
    if not ufunc.nin <= len(args) <= ufunc.nargs or (out and (len(args), len(out)) != (ufunc.nin, ufunc.nout)):
        raise TypeError(f"{name}() takes {ufunc.nin} inputs and {ufunc.nout} outputs")
    operands = [*args, *out, *[None] * ufunc.nout][: ufunc.nargs]
    outputs = [each for each in operands[ufunc.nin :] if each is not None]
    if not all(isinstance(each, DeviceArray) for each in outputs):
        raise TypeError(f"the outputs of {name}() must be on the device, if any operand is")
    if len(set(map(id, outputs))) < len(outputs):
        raise ValueError(f"one array is given for two outputs of {name}()")
    return operands


def _dtype_or_weak_type(value: Any) -> Any:
    if type(value) in (int, float, complex):
        return type(value)
    return value.dtype if isinstance(value, DeviceArray) else np.asarray(value).dtype


def _shapes(export: Export, operands: Sequence[DeviceArray | None]) -> tuple[tuple[int, ...], dict[str, int]]:
    """The shape of the loop, and the extent of each core dimension in the layout's order."""
    assert export.layout is not None
    names = export.layout.dimensions
    extents = {name: size for name, size in zip(names, export.core_sizes, strict=True) if size is not None}
    loops = {}
    for position, (operand, core) in enumerate(zip(operands, export.layout.cores, strict=True)):
        if operand is None:
            continue
        what, rank = f"operand {position + 1} of {export.name}()", operand.ndim - len(core)
        if rank < 0:
            raise ValueError(f"{what} has too few dimensions for {export.layout}")
        for name, extent in zip(core, operand.shape[rank:], strict=True):
            if extents.setdefault(name, extent) != extent:
                raise ValueError(f"{what} has {extent} for the core dimension {name}, which is {extents[name]}")
        loops[position] = operand.shape[:rank]
    if unknown := [name for name in names if name not in extents]:
        raise ValueError(f"{export.name}() needs `out`, since no input has the core dimension {unknown[0]}")
    loop = np.broadcast_shapes(*loops.values())
    for position, shape in loops.items():
        if position >= len(export.layout.inputs) and shape != loop:
            raise ValueError(
                f"operand {position + 1} of {export.name}() must have the loop's shape {loop}, not {shape}"
            )
    return loop, {name: extents[name] for name in names}


def _axes(loop: tuple[int, ...], strides: Sequence[tuple[int, ...]]) -> list[Axis]:
    """The loop's axes, the longest last. Neighbours along which every operand steps evenly become one."""
    padded = [(0,) * (len(loop) - len(each)) + each for each in strides]
    axes: list[Axis] = [(1, [0] * len(strides))]
    for axis, extent in enumerate(loop):
        steps = [each[axis] for each in padded]
        if extent != 1:
            joins = axes[-1][1] == [step * extent for step in steps]
            axes.append((extent * axes.pop()[0] if joins else extent, steps))
    return sorted(axes, key=lambda axis: axis[0])


def _run(
    export: Export, shader: Shader, heap: Heap, operands: list[DeviceArray], loop: tuple[int, ...], extents: list[int]
) -> None:
    assert export.layout is not None
    offsets, loop_strides, core_strides = [], [], []
    for operand, core in zip(operands, export.layout.cores, strict=True):
        (offset, strides), rank = location(operand, heap), operand.ndim - len(core)
        offsets.append(offset)
        loop_strides.append(strides[:rank])
        core_strides += strides[rank:]
    *outer, (count, steps) = _axes(loop, loop_strides)
    inputs, outputs = operands[: len(export.layout.inputs)], operands[len(export.layout.inputs) :]
    apart = not any(each is output for each in inputs for output in outputs)
    chunk, packer = min(count, shader.max_count), ufunc_fields(export).packer
    while chunk > 1 and shader.operands_offset(chunk) + 8 > WORK_BYTES:
        chunk = -(-chunk // 2)
    for indices in product(*(range(extent) for extent, _ in outer), range(0, count, max(chunk, 1))):
        starts = offsets
        for index, (_, along) in zip(indices, [*outer, (count, steps)], strict=True):
            starts = [start + index * step for start, step in zip(starts, along, strict=True)]
        rows = min(chunk, count - indices[-1])
        fields = [*starts, *steps, *core_strides, *extents]
        statuses = shader.run(
            rows, [], shader.operands_offset(rows), packer, fields, [], heap=heap, apart=apart
        ).statuses
        if statuses is not None:
            shader.fail(int(statuses[np.flatnonzero(statuses)[0]]), [])
