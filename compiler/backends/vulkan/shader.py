"""One export's shader on one device: its pipelines, and a single dispatch of it."""

import ctypes
import struct
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain, pairwise
from math import prod
from typing import NamedTuple, NoReturn

import numpy as np

from ...errors import FAILURE_EXCEPTIONS, DeviceLimit
from .device.api import DeviceLost, OutOfMemory, VulkanError
from .device.buffers import Buffer, Copy
from .device.heap import WORK_BYTES, Heap
from .device.logical import PUSH_CONSTANT_BYTES, Device
from .features import ADDRESSES, TEXEL_READS
from .layout import FIRST_GROUP, SIZE_CONSTANT, TEXELS_CONSTANT, ShaderLayout, align
from .staging import Placed, StagedOperand, Stores, snapshot, stores, upload

_LARGEST_BUFFER = 1 << 31  # Pointers and strides are 32 bits wide.
_LARGEST_OFFSET = 1 << 32
_STATUS_BYTES = 4
_UNWRITTEN, _JUNK = 0xFF, 0xA5
_LARGEST_CLEARED = 1 << 17  # This takes a few microseconds.
_Copies = tuple[list[Copy], list[Copy]]  # before a dispatch, and after it
_Constants = tuple[tuple[int, int], ...]  # the id and the value of each specialization constant


class Part(NamedTuple):
    """The groups of one dispatch: the position of the first, and how many there are along each axis."""

    first: tuple[int, ...] | None  # None unless it is a workgroup kernel's
    groups: tuple[int, ...]


class Grid(NamedTuple):
    """The groups of one run. They share its uploads, however many dispatches they take."""

    constants: Mapping[int, int]  # specialization constants by their ids, the size of a group among them
    parts: Iterable[Part]
    uses_subgroups: bool = False


class Dispatch(NamedTuple):
    """All that one dispatch was given, and what it left. The buffer's address, bytes 0 to 7, is zeroed."""

    code: bytes
    push_constants: bytes
    groups: int
    workgroup_size: int
    before: bytes
    after: bytes
    operands: tuple[Placed, ...]


class Run(NamedTuple):
    """What one dispatch left. It is valid until the next, or until the device's lock is released."""

    buffer: Buffer
    stores: list[Stores]  # for each output
    statuses: np.ndarray | None  # for each invocation; None if all of them succeeded


class Shader:
    """`open_device` gives a usable device. `rejected` turns the driver's refusal of the code into an error."""

    def __init__(
        self,
        open_device: Callable[[], Device],
        code: bytes,
        layout: ShaderLayout,
        workgroup_size: int,
        rejected: Callable[[str], Exception],
    ) -> None:
        self.device = device = open_device()
        self._open_device = open_device
        self.layout = layout
        self.max_count = device.info.max_groups[0] * workgroup_size
        self._reach = _LARGEST_OFFSET if ADDRESSES in layout.features else device.info.max_storage_bytes
        self.max_bytes = min(device.info.max_allocation, _LARGEST_BUFFER, self._reach)
        self._code = code
        self._workgroup_size = workgroup_size
        self._rejected = rejected
        self._status_offset = layout.tables_offset + len(layout.tables)
        self._pipelines: dict[_Constants, tuple[int, weakref.finalize]] = {}  # each with what destroys it
        self._recording: list[Dispatch] | None = None

    def operands_offset(self, count: int) -> int:
        """Where the operands may start, in a dispatch of `count` invocations."""
        return self._scratch_offset(count) + align(count * self.layout.scratch_bytes)

    def run(
        self,
        count: int,
        staged: Sequence[StagedOperand],
        end: int,
        packer: struct.Struct,
        fields: Sequence[int],
        outputs: Sequence[StagedOperand],
        overwrites: bool = False,
        uploads: int | None = None,
        results: int | None = None,
        heap: Heap | None = None,
        apart: bool = False,
        grid: Grid | None = None,
    ) -> Run:
        """Uploads the operands, or the first `uploads` of them, and dispatches. They reach up to `end`.

        `outputs` are the operands that the kernel may store to, and `overwrites` says that nothing in them needs to be
        kept. It stores to no operand before the offset `results`. With `heap`, the fields may also point at the arrays
        in that. `apart` says that no output shares memory with another operand. The caller holds the device's lock.

        A workgroup kernel brings its `grid` and reports failures in an operand, so `count` only sizes its scratch.
        """
        size, has_statuses = end + 8, bool(self.layout.failures) and not grid
        grid = grid or Grid(
            {SIZE_CONSTANT: self._workgroup_size}, [Part(None, (-(-count // self._workgroup_size), 1, 1))]
        )
        if heap and size > WORK_BYTES:
            raise DeviceLimit(f"one run needs {size:,} bytes besides the arrays on the device, and has {WORK_BYTES:,}")
        if size > self.max_bytes:
            raise DeviceLimit(f"one run needs {size:,} bytes, and a buffer on this device holds {self.max_bytes:,}")
        limit = heap.end if heap else end
        if limit + 8 > self._reach:
            raise DeviceLimit(
                f"the arrays on the device take {limit:,} bytes, and a shader without addresses reaches {self._reach:,}"
            )
        buffer, addressed = self._buffers(size, heap)
        reads_texels = apart and TEXEL_READS in self.layout.features and limit + 8 <= self.device.info.max_texel_bytes
        pipeline = self._pipeline((*grid.constants.items(), (TEXELS_CONSTANT, reads_texels)), grid)
        if self._recording is not None:
            buffer.bytes[:size] = 0
        elif size <= _LARGEST_CLEARED:
            # What a faulty driver reads beside an operand must not depend on earlier calls, nor pass for a zero.
            ctypes.memset(buffer.host_address, _JUNK, size)
        header = addressed.device_address, limit, 0, count, self._status_offset, self._scratch_offset(count)
        arguments = packer.pack(*header, *fields)
        self._upload_constants(buffer, arguments, count)
        for each in staged[:uploads]:
            upload(each, buffer)
        snapshots = [None if overwrites else snapshot(each, buffer) for each in outputs]
        copies: _Copies = [], []
        if addressed is not buffer:
            sent = size if uploads is None else staged[uploads].start
            copies = self._copies(buffer, addressed, count, sent, results, size)
        self._dispatch(pipeline, buffer, addressed, size, arguments[:PUSH_CONSTANT_BYTES], grid, staged, copies)
        stored = [stores(each, buffer, before) for each, before in zip(outputs, snapshots, strict=True)]
        if not has_statuses:
            return Run(buffer, stored, None)
        statuses = np.frombuffer(buffer.bytes, np.uint32, count, self._status_offset)
        return Run(buffer, stored, statuses.copy() if np.count_nonzero(statuses) else None)

    def fail(self, status: int, stored: Sequence[Stores]) -> NoReturn:
        """Raises the error of one invocation. As in native code, what it stored before a check failed is kept."""
        if status > len(self.layout.failures):
            raise VulkanError("the shader ended without giving its status")
        kind, message = self.layout.failures[status - 1]
        if kind not in FAILURE_EXCEPTIONS:
            raise DeviceLimit(message)
        for each in stored:
            each.write_back()
        raise FAILURE_EXCEPTIONS[kind](message)

    @contextmanager
    def recording(self) -> Iterator[list[Dispatch]]:
        """Collects the dispatches made inside the `with` block."""
        self._recording = []
        try:
            yield self._recording
        finally:
            self._recording = None

    def close(self) -> None:
        """Frees the pipelines. A later run makes them again."""
        with self.device.lock:
            while self._pipelines:
                _, (_, destroy) = self._pipelines.popitem()
                destroy()

    def usable_device(self) -> Device:
        """The shader's device, which is a new one if the last has failed."""
        if not self.device.is_usable():
            self.close()
            self.device = self._open_device()
        return self.device

    def _scratch_offset(self, count: int) -> int:
        return self._status_offset + (align(count * _STATUS_BYTES) if self.layout.failures else 0)

    def _buffers(self, size: int, heap: Heap | None) -> tuple[Buffer, Buffer]:
        """A mapped buffer of at least `size` bytes, and the buffer that the shader addresses."""
        device = self.usable_device()
        try:
            buffer = device.reserve(size)
            addressed = heap.buffer if heap else device.reserve(size, mapped=not device.info.has_own_memory)
        except OutOfMemory as error:
            raise DeviceLimit(f"there is no room for a buffer of {size:,} bytes: {error}") from None
        return buffer, addressed

    def _pipeline(self, constants: _Constants, grid: Grid) -> int:
        if constants not in self._pipelines:
            pipeline = self._compile(constants, grid.constants[SIZE_CONSTANT] if grid.uses_subgroups else 0)
            destroy = weakref.finalize(self, self.device.destroy_pipeline, pipeline)
            destroy.atexit = False
            self._pipelines[constants] = pipeline, destroy
        return self._pipelines[constants][0]

    def _copies(self, mapped: Buffer, local: Buffer, count: int, sent: int, results: int | None, size: int) -> _Copies:
        """What crosses to the device's memory before a dispatch, and back after it. Scratch memory need not."""
        up = down = [(0, size)]
        if size > _LARGEST_CLEARED and self._recording is None:
            scratch, operands = self._scratch_offset(count), self.operands_offset(count)
            up = [(0, scratch), (operands, sent)]
            down = [(self._status_offset, scratch), (operands if results is None else results, size)]
        return (
            [Copy(mapped, start, local, start, end - start) for start, end in up],
            [Copy(local, start, mapped, start, end - start) for start, end in down],
        )

    def _compile(self, constants: _Constants, lanes: int) -> int:
        try:
            return self.device.create_pipeline(self._code, dict(constants), lanes)
        except DeviceLost:
            raise
        except VulkanError as error:
            raise self._rejected(str(error)) from None

    def _upload_constants(self, buffer: Buffer, arguments: bytes, count: int) -> None:
        layout, address = self.layout, buffer.host_address
        if spilled := arguments[PUSH_CONSTANT_BYTES:]:
            ctypes.memmove(address + PUSH_CONSTANT_BYTES, spilled, len(spilled))
        if layout.tables:
            ctypes.memmove(address + layout.tables_offset, layout.tables, len(layout.tables))
        if layout.failures:
            ctypes.memset(address + self._status_offset, _UNWRITTEN, count * _STATUS_BYTES)

    def _dispatch(
        self,
        pipeline: int,
        buffer: Buffer,
        addressed: Buffer,
        size: int,
        push_constants: bytes,
        grid: Grid,
        staged: Sequence[StagedOperand],
        copies: _Copies,
    ) -> None:
        up, down = copies
        for part, following in pairwise(chain(grid.parts, [None])):
            assert part
            pushed = bytearray(push_constants)
            if part.first:
                struct.pack_into("<3I", pushed, FIRST_GROUP[0].offset, *part.first)
            before = b"" if self._recording is None else buffer.bytes[:size].tobytes()
            self.device.dispatch(pipeline, addressed, bytes(pushed), part.groups, up, () if following else down)
            up = []
            if self._recording is not None:
                after, operands = buffer.bytes[:size].tobytes(), tuple(each.placed for each in staged)
                shape = prod(part.groups), grid.constants[SIZE_CONSTANT]
                self._recording.append(Dispatch(self._code, bytes(8) + pushed[8:], *shape, before, after, operands))
