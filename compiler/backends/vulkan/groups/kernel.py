"""From a launch to dispatches."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from math import prod
from typing import Any

import numpy as np

from .... import limits
from ....errors import FAILURE_EXCEPTIONS, DeviceLimit, Divergence
from ....ir.exports import Export
from ....ir.nodes import Failure
from ....ir.workgroups import Workgroup
from ....launch import SUBGROUP_SIZES, Launch, Limits, Printed, WorkgroupKernel
from ....lowering.workgroups.lockstep import DIVERGENCE
from ..binding import Arguments, host_operand
from ..cutoff import CUT_SHORT
from ..device.heap import WORK_BYTES
from ..device.physical import DeviceInfo
from ..intrinsics import PRINT_COUNT, RECORDS, specialization_values
from ..layout import MOST_SHARED_BYTES, function_fields
from ..shader import Grid, Part, Shader
from ..staging import stage_apart

_SCRATCH_BYTES = WORK_BYTES // 2  # of one dispatch, unless a single group needs more
# Any other kind of failure is a limit of the device. One failure can cause another of a later kind.
_EXCEPTIONS = {**FAILURE_EXCEPTIONS, DIVERGENCE: Divergence}


class DeviceKernel(WorkgroupKernel):
    """A workgroup kernel on a device."""

    def __init__(self, export: Export, shader: Shader) -> None:
        assert export.workgroup
        self.shader = shader
        self._export = export
        self._packer = function_fields(export).packer
        # A check at run time takes a little more than the kernel asked for.
        needs = export.workgroup._replace(shared_bytes=max(export.workgroup.shared_bytes, shader.layout.shared_bytes))
        super().__init__(replace(export, workgroup=needs), _limits(shader.device.info), self._dispatch)

    def _dispatch(self, launch: Launch, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Printed | None:
        shader, arguments = self.shader, Arguments(self._export, args, kwargs)
        if self._workgroup.uses_subgroups and launch.subgroup_size > (most := max(SUBGROUP_SIZES)):
            has = f"{shader.device.info.name} has {launch.subgroup_size}"
            raise DeviceLimit(f"the launch needs subgroups of at most {most}, and {has}")
        if not prod(launch.groups):
            return None
        box = _largest_box(launch, shader.device.info.max_groups, shader.layout.scratch_bytes)
        return self._run_in_boxes(launch, arguments, box)

    def _run_in_boxes(self, launch: Launch, arguments: Arguments, box: Sequence[int]) -> Printed | None:
        shader, layout = self.shader, self.shader.layout
        constants = specialization_values(launch.size, launch.subgroup_size)
        grid = Grid(constants, _parts(launch.groups, box), self._workgroup.uses_subgroups)
        count = prod(box) * launch.invocations if layout.scratch_bytes else 1
        control = ControlBlock(self._workgroup, layout.failures)
        (own,), start = stage_apart([host_operand(control.words)], shader.operands_offset(count))
        staged, outputs, end = arguments.stage(start)
        with shader.device.lock:
            heap = arguments.heap(shader)
            fields = [own.placed.offset + control.offset, 0, 0, 0, *launch.groups, *arguments.fields(staged, heap)]
            apart = arguments.are_apart()
            buffer, stores, _ = shader.run(
                count, [own, *staged], end, self._packer, fields, outputs, heap=heap, apart=apart, grid=grid
            )
            control.words[:] = np.frombuffer(buffer.bytes, np.uint32, len(control.words), own.placed.offset)
            failure = control.first_cause()
            for each in stores if not failure or failure.kind in _EXCEPTIONS else ():
                each.write_back()
        if failure == CUT_SHORT and prod(box) > 1 and not heap:
            # Its iterations may have gone on a lock or a swap that other groups contend for, so each runs alone.
            return self._run_in_boxes(launch, arguments, (1, 1, 1))
        if failure:
            raise _EXCEPTIONS.get(failure.kind, DeviceLimit)(failure.message)
        return control.printed()


class ControlBlock:
    """The host's side of what `../intrinsics.py` lays out. The shader's pointer leads `offset` bytes into `words`."""

    def __init__(self, workgroup: Workgroup, failures: Sequence[Failure], keeps_records: bool = True) -> None:
        self._failures = failures
        self._record_words = limits.PRINTED_LINES * workgroup.record_words if workgroup.lines and keeps_records else 0
        self.offset = 4 * len(failures)
        self.words = np.zeros((self.offset + RECORDS) // 4 + self._record_words, np.uint32)
        if not keeps_records:  # The shader takes the room for them to be used up.
            self.words[(self.offset + PRINT_COUNT) // 4] = limits.PRINTED_LINES

    def first_cause(self) -> Failure | None:
        """Of the failures that were reported, one that none of the others can have led to."""
        flags = self.words[: len(self._failures)][::-1]
        reported = [failure for failure, flag in zip(self._failures, flags, strict=True) if flag]
        return min(reported, key=lambda each: (each.kind in _EXCEPTIONS, each.kind == DIVERGENCE), default=None)

    def printed(self) -> Printed | None:
        words = self.words[self.offset // 4 :]
        return Printed(int(words[PRINT_COUNT // 4]), words[RECORDS // 4 :]) if self._record_words else None


def _limits(device: DeviceInfo) -> Limits:
    shared_bytes = min(device.max_shared_bytes, MOST_SHARED_BYTES)
    return Limits(device.name, device.max_workgroup_size, shared_bytes, device.subgroup_size, (device.subgroup_size,))


def _largest_box(launch: Launch, most: Sequence[int], scratch_bytes: int) -> list[int]:
    """How many groups one dispatch takes along each axis."""
    room = _SCRATCH_BYTES // (scratch_bytes * launch.invocations) if scratch_bytes else prod(most)
    box: list[int] = []
    for wanted, limit in zip(launch.groups, most, strict=True):
        box.append(max(min(wanted, limit, room // prod(box)), 1))
    return box


def _parts(groups: Sequence[int], box: Sequence[int]) -> Iterator[Part]:
    for first in product(*(range(0, total, step) for total, step in zip(groups, box, strict=True))):
        yield Part(
            first, tuple(min(step, total - start) for start, step, total in zip(first, box, groups, strict=True))
        )
