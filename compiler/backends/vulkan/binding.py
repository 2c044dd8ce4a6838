"""The arguments of an undecorated function or a workgroup kernel, from a Python call to the argument block."""

from collections.abc import Mapping, Sequence
from itertools import combinations, compress
from typing import Any

import numpy as np

from ...arguments import bind_arguments
from ...ir.exports import Export
from .arrays import DeviceArray, location
from .device.heap import Heap, heap_of
from .shader import Shader
from .staging import Operand, StagedOperand, stage_together


class Arguments:
    """The checked arguments of one call. Each array is on the host or on the device."""

    def __init__(self, export: Export, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._resident: dict[int, DeviceArray] = {}  # by the id of the array that stands in for each
        by_name = {name: self._stand_in(each) for name, each in kwargs.items()}
        self._bound = bind_arguments(export, [*map(self._stand_in, args)], by_name)
        self._arrays = [value for value in self._bound if value.ndim]
        self._stored = [each.is_stored_to for each in export.parameters if each.shape]

    def stage(self, start: int) -> tuple[list[StagedOperand], list[StagedOperand], int]:
        """Gives the host's arrays room from `start` on. Also returns those that may be stored to, and the end."""
        on_host = [id(array) not in self._resident for array in self._arrays]
        stored = list(compress(self._stored, on_host))
        staged, end = stage_together([*map(host_operand, compress(self._arrays, on_host))], stored, start)
        return staged, list(compress(staged, stored)), end

    def heap(self, shader: Shader) -> Heap | None:
        """The heap of the shader's device, if an argument should be in it. The caller holds the device's lock."""
        return heap_of(shader.usable_device()) if self._resident else None

    def fields(self, staged: Sequence[StagedOperand], heap: Heap | None) -> list[int]:
        """The values of the parameters' fields."""
        fields: list[int] = []
        placed = (each.placed for each in staged)
        for value in self._bound:
            if heap and id(value) in self._resident:
                offset, strides = location(self._resident[id(value)], heap)
                fields += (offset, *strides, *value.shape)
            elif value.ndim:
                offset, shape, strides, _ = next(placed)
                fields += (offset, *strides, *shape)
            else:
                fields += _part_bits(value)
        return fields

    def are_apart(self) -> bool:
        """Whether no array that may be stored to lies among another's elements."""
        pairs = combinations(zip(self._arrays, self._stored, strict=True), 2)
        return not any(self._may_overlap(a, b) for (a, stores_a), (b, stores_b) in pairs if stores_a or stores_b)

    def _may_overlap(self, a: np.ndarray, b: np.ndarray) -> bool:
        return np.may_share_memory(a, b) or self._resident.get(id(a), a) is self._resident.get(id(b), b)

    def _stand_in(self, value: Any) -> Any:
        if not (isinstance(value, DeviceArray) and value.ndim):
            return value
        array = np.ndarray(value.shape, value.dtype, np.empty(1, value.dtype), 0, (0,) * value.ndim)
        self._resident[id(array)] = value
        return array


def host_operand(array: np.ndarray) -> Operand:
    return Operand(array.ctypes.data, array.shape, array.strides, array.dtype)


def _part_bits(scalar: np.ndarray) -> list[int]:
    """What the argument block holds for a scalar. The shader truncates a narrow integer, so it needs no sign."""
    if scalar.dtype == np.float16:
        scalar = scalar.astype(np.float32)
    part_size = scalar.itemsize // 2 if scalar.dtype.kind == "c" else scalar.itemsize
    return scalar.reshape(1).view(f"u{part_size}").tolist()
