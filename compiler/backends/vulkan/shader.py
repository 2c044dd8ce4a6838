"""One export's shader on one device: its pipeline, and a single dispatch of it."""

import ctypes
import struct
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from ...errors import FAILURE_EXCEPTIONS, DeviceLimit
from .device.api import VulkanError
from .device.logical import PUSH_CONSTANT_BYTES, Buffer, Device
from .layout import ShaderLayout, align
from .staging import Placed, Staged, upload

_LARGEST_BUFFER = 1 << 31  # Pointers and strides are 32 bits wide.
_STATUS_BYTES = 4
_UNWRITTEN = 0xFF


class Dispatch(NamedTuple):
    """All that one dispatch was given, and what it left. The buffer's address, bytes 0 to 7, is zeroed."""

    code: bytes
    push_constants: bytes
    groups: int
    workgroup_size: int
    before: bytes
    after: bytes
    operands: tuple[Placed, ...]


class Shader:
    """`rejected` turns the driver's refusal to compile the code into the error to raise."""

    def __init__(
        self,
        device: Device,
        code: bytes,
        layout: ShaderLayout,
        workgroup_size: int,
        rejected: Callable[[str], Exception],
    ) -> None:
        self.device = device
        self.layout = layout
        self.max_count = device.info.max_groups * workgroup_size
        self.max_bytes = min(device.info.max_allocation, _LARGEST_BUFFER)
        self._code = code
        self._workgroup_size = workgroup_size
        self._rejected = rejected
        self._status_offset = layout.tables_offset + len(layout.tables)
        self._pipeline: int | None = None
        self._recording: list[Dispatch] | None = None

    def operands_offset(self, count: int) -> int:
        """Where the operands may start, in a dispatch of `count` invocations."""
        return self._scratch_offset(count) + align(count * self.layout.scratch_bytes)

    def run(
        self,
        count: int,
        staged: Sequence[Staged],
        end: int,
        packer: struct.Struct,
        fields: Sequence[int],
        uploads: int | None = None,
    ) -> tuple[Buffer, np.ndarray | None]:
        """Uploads the operands, or the first `uploads` of them, and dispatches. They reach up to `end`.

        The caller holds the device's lock.

        Returns the buffer, and each invocation's status unless all of them succeeded.
        """
        size = end + 8
        if size > self.max_bytes:
            raise DeviceLimit(f"one run needs {size:,} bytes, and a buffer on this device holds {self.max_bytes:,}")
        buffer = self.device.reserve(size)
        if self._pipeline is None:
            self._pipeline = self._compile()
            self._destroy = weakref.finalize(self, self.device.destroy_pipeline, self._pipeline)
            self._destroy.atexit = False
        if self._recording is not None:
            buffer.bytes[:size] = 0
        header = buffer.device_address, end, 0, count, self._status_offset, self._scratch_offset(count)
        arguments = packer.pack(*header, *fields)
        self._upload_constants(buffer, arguments, count)
        for each in staged[:uploads]:
            upload(each, buffer)
        self._dispatch(self._pipeline, buffer, size, arguments[:PUSH_CONSTANT_BYTES], count, staged)
        if not self.layout.failures:
            return buffer, None
        statuses = np.frombuffer(buffer.bytes, np.uint32, count, self._status_offset)
        return buffer, statuses.copy() if np.count_nonzero(statuses) else None

    def failure(self, status: int) -> Exception:
        if status > len(self.layout.failures):
            return VulkanError("the shader ended without giving its status")
        kind, message = self.layout.failures[status - 1]
        return FAILURE_EXCEPTIONS.get(kind, DeviceLimit)(message)

    @contextmanager
    def recording(self) -> Iterator[list[Dispatch]]:
        """Collects the dispatches made inside the `with` block."""
        self._recording = []
        try:
            yield self._recording
        finally:
            self._recording = None

    def close(self) -> None:
        with self.device.lock:
            if self._pipeline is not None:
                self._pipeline = None
                self._destroy()

    def _scratch_offset(self, count: int) -> int:
        return self._status_offset + (align(count * _STATUS_BYTES) if self.layout.failures else 0)

    def _compile(self) -> int:
        try:
            return self.device.create_pipeline(self._code, self._workgroup_size)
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
        self, pipeline: int, buffer: Buffer, size: int, push_constants: bytes, count: int, staged: Sequence[Staged]
    ) -> None:
        groups = -(-count // self._workgroup_size)
        if self._recording is None:
            self.device.dispatch(pipeline, push_constants, groups)
            return
        before = buffer.bytes[:size].tobytes()
        self.device.dispatch(pipeline, push_constants, groups)
        after, operands = buffer.bytes[:size].tobytes(), tuple(each.placed for each in staged)
        portable = bytes(8) + push_constants[8:]
        self._recording.append(Dispatch(self._code, portable, groups, self._workgroup_size, before, after, operands))
