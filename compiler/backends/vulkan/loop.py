"""A ufunc's inner loop, run on the device.

NumPy copies an input that overlaps an output, unless a loop that takes the elements in order would read each one before
overwriting it, as in `f(a[1:], out=a[:-1])`. So results reach host memory in the order of the elements.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...ir.exports import Export
from .layout import ufunc_fields
from .shader import Shader
from .staging import Operand, StagedOperand, stage_apart

_BYTES_PER_DISPATCH = 1 << 26  # beyond what a single element needs
# An output of fewer elements is always uploaded, so that what a faulty driver never stores keeps the caller's marker.
_LARGE_OUTPUT = 8192


class InnerLoop:
    def __init__(self, export: Export, shader: Shader) -> None:
        assert export.layout is not None
        self._shader = shader
        self._packer = ufunc_fields(export).packer
        self._dtypes = [np.dtype(dtype.numpy_name) for dtype in export.operand_dtypes]
        self._inputs = len(export.layout.inputs)
        names = export.layout.dimensions
        self._cores = [[names.index(name) for name in core] for core in export.layout.cores]
        self._has_result = export.result is not None
        self._reduces = self._cores == [[], [], []] and self._inputs == 2
        self.operand_count = len(self._cores)
        self.dimension_count = 1 + len(names)
        self.step_count = self.operand_count + sum(map(len, self._cores))

    def __call__(
        self, addresses: Sequence[int], dimensions: Sequence[int], steps: Sequence[int], is_fresh: bool = False
    ) -> None:
        """Takes the contents of the three arrays that NumPy passes. `is_fresh` says that the outputs are new."""
        count, *extents = dimensions
        operands, position = [], self.operand_count
        for address, step, core, dtype in zip(addresses, steps, self._cores, self._dtypes, strict=False):
            strides = steps[position : position + len(core)]
            operands.append(Operand(address, (count, *[extents[axis] for axis in core]), (step, *strides), dtype))
            position += len(core)
        # In `reduce` every element has the same output, and in `accumulate` each reads the result of the one before.
        serial = 0 in steps[self._inputs : self.operand_count]
        serial = serial or (self._reduces and addresses[0] + steps[0] == addresses[2])
        if count:
            with self._shader.device.lock:
                self._run(operands, extents, 1 if serial else self._shader.max_count, is_fresh or self._has_result)

    def _run(self, operands: list[Operand], extents: list[int], most: int, overwrites: bool) -> None:
        count = operands[0].shape[0]
        if count <= most:
            staged, end = self._stage(operands)
            if end <= min(_BYTES_PER_DISPATCH, self._shader.max_bytes - 8) or count == 1:
                self._dispatch(staged, end, extents, overwrites)
                return
        room = min(self._stage(_rows(operands, 0, 1))[1] + _BYTES_PER_DISPATCH, self._shader.max_bytes - 8)
        chunk = min(count, most)
        while chunk > 1 and self._stage(_rows(operands, 0, chunk))[1] > room:
            chunk = -(-chunk // 2)
        for first in range(0, count, chunk):
            self._dispatch(*self._stage(_rows(operands, first, min(chunk, count - first))), extents, overwrites)

    def _stage(self, operands: list[Operand]) -> tuple[list[StagedOperand], int]:
        return stage_apart(operands, self._shader.operands_offset(operands[0].shape[0]))

    def _dispatch(self, staged: list[StagedOperand], end: int, extents: list[int], overwrites: bool) -> None:
        placed = [each.placed for each in staged]
        count = placed[0].shape[0]
        fields = [each.offset for each in placed] + [each.strides[0] for each in placed]
        fields += [stride for each in placed for stride in each.strides[1:]] + extents
        outputs = staged[self._inputs :]
        uploads = self._inputs if overwrites and prod(placed[-1].shape) >= _LARGE_OUTPUT else None
        _, stores, statuses = self._shader.run(
            count, staged, end, self._packer, fields, outputs, overwrites, uploads, outputs[0].start, apart=True
        )
        done = 0
        if statuses is not None:
            if count == 1:
                self._shader.fail(int(statuses[0]), [] if overwrites else stores)
            stores, operands = [each.detached() for each in stores], [each.host for each in staged]
            for row in np.flatnonzero(statuses).tolist():
                for each in stores:
                    each.write_back(slice(done, row))
                # Alone, an element has the driver's whole budget of iterations, so it may yet succeed.
                self._dispatch(*self._stage(_rows(operands, row, 1)), extents, overwrites)
                done = row + 1
        for each in stores:
            each.write_back(slice(done, None))


def _rows(operands: list[Operand], first: int, count: int) -> list[Operand]:
    return [
        Operand(address + first * strides[0], (count, *shape[1:]), strides, dtype)
        for address, shape, strides, dtype in operands
    ]
