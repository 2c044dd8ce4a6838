"""An open device: its buffers, one command buffer, one descriptor set, and pipelines."""

import ctypes
import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from . import api as vk
from . import buffers
from .api import STAGE_COMPUTE, DeviceLost, VulkanError
from .buffers import Buffer, Copy
from .descriptors import DescriptorSet
from .physical import PhysicalDevice, feature_chain, required_extensions

PUSH_CONSTANT_BYTES = 128  # The least that Vulkan guarantees, so a module fits every device.
HANG_SECONDS = 120.0

_BIND_COMPUTE = 1
_POOL_RESET_BUFFERS = 2
_ONE_TIME_SUBMIT = 1
_PIPELINE_COMPUTE, _PIPELINE_TRANSFER, _PIPELINE_HOST = 0x800, 0x1000, 0x4000
_WRITES = 0x40 | 0x1000  # by a shader, and by a copy
_READS = 0x20 | 0x800 | 0x2000  # the same, and by the host
_SMALLEST_BUFFER = 1 << 20
_LARGEST_KEPT_BUFFER = 1 << 27
_WAIT_NANOSECONDS = 100_000_000  # Short waits let Python see Ctrl-C.


class Device:
    """Hold `lock` from `is_usable` until the results of `dispatch` have been read.

    A device that is lost or hangs stays unusable. The one that replaces it takes over its `lock`.
    """

    def __init__(
        self, physical: PhysicalDevice, hang_seconds: float = HANG_SECONDS, lock: AbstractContextManager | None = None
    ) -> None:
        self.info = physical.info
        self.lock = lock or threading.RLock()
        self._physical = physical
        self._api = api = physical.api
        self._hang_seconds = hang_seconds
        self._process = os.getpid()
        self._busy = False
        self._lost = False
        self._pipelines: set[int] = set()
        self._buffers: dict[int, Buffer] = {}  # all of them, by handle
        self._kept: dict[bool, Buffer] = {}  # those of `reserve`, by whether they are mapped
        queue = vk.DeviceQueueCreateInfo(
            queueFamilyIndex=physical.queue_family, queueCount=1, priorities=ctypes.c_float(1.0)
        )
        control = physical.subgroup_control
        features = feature_chain(self.info.features, control.features() if control else None)[0]
        extensions = vk.extensions(required_extensions(physical))
        info = vk.DeviceCreateInfo(pNext=features, queueInfoCount=1, queueInfos=queue, **extensions)
        self._handle = vk.create(api.vkCreateDevice, physical.handle, info.address, None)
        self._queue = vk.create(api.vkGetDeviceQueue, self._handle, physical.queue_family, 0)
        push_range = vk.PushConstantRange(stageFlags=STAGE_COMPUTE, size=PUSH_CONSTANT_BYTES)
        self._descriptors = DescriptorSet(physical, self._handle)
        layout = vk.PipelineLayoutCreateInfo(
            setLayoutCount=1, setLayouts=self._descriptors.layout, rangeCount=1, pushConstantRanges=push_range
        )
        self._layout = self._create(api.vkCreatePipelineLayout, layout)
        self._create_commands()

    def is_usable(self) -> bool:
        """False if the device is lost, or does not end a run that hung or was interrupted."""
        if self._process != os.getpid():
            raise VulkanError("a Vulkan device does not survive a fork: load the kernels in the process that runs them")
        if self._busy and not self._lost:
            with suppress(VulkanError), self._lost_on(VulkanError):
                self._wait(1.0)
        return not (self._lost or self._busy)

    def discard(self) -> None:
        """Frees an unusable device. One that hangs cannot be freed, and is left as it is."""
        api, handle = self._api, self._handle
        was_lost, self._lost = self._lost, True
        pipelines, self._pipelines = self._pipelines, set()
        if was_lost:
            api.vkDeviceWaitIdle(handle)
            for pipeline in pipelines:
                api.vkDestroyPipeline(handle, pipeline, None)
            self._descriptors.destroy()
            while self._buffers:
                buffers.free(self._physical, handle, self._buffers.popitem()[1])
            api.vkDestroyFence(handle, self._fence, None)
            api.vkDestroyCommandPool(handle, self._pool, None)
            api.vkDestroyPipelineLayout(handle, self._layout, None)
            api.vkDestroyDevice(handle, None)

    def reserve(self, size: int, mapped: bool = True) -> Buffer:
        """The buffer, or else its twin in the device's memory, with at least `size` bytes of no particular contents."""
        self._check_usable()
        kept = self._kept.get(mapped)
        if kept is None or not size <= kept.size <= max(size, _LARGEST_KEPT_BUFFER):
            if kept is not None:
                self.free(self._kept.pop(mapped))
            rounded = max(_SMALLEST_BUFFER, 1 << (size - 1).bit_length())
            self._kept[mapped] = self._allocate(rounded if rounded <= _LARGEST_KEPT_BUFFER else size, mapped)
        return self._kept[mapped]

    def allocate_local(self, size: int) -> Buffer:
        """A new buffer in the device's own memory."""
        return self._allocate(size, mapped=False)

    def free(self, buffer: Buffer) -> None:
        self._descriptors.forget(buffer)
        buffers.free(self._physical, self._handle, self._buffers.pop(buffer.handle))

    def _allocate(self, size: int, mapped: bool) -> Buffer:
        self._check_usable()
        with self._lost_on(DeviceLost):
            buffer = buffers.allocate(self._physical, self._handle, size, mapped)
        self._buffers[buffer.handle] = buffer
        return buffer

    def create_pipeline(self, code: bytes, constants: Mapping[int, int], lanes: int = 0) -> int:
        """Compiles a module, with the 32-bit values of its specialization constants by their ids.

        `lanes` is the size of a group, for a module that relies on the device's subgroup size.
        """
        self._check_usable()
        control = self._physical.subgroup_control
        with self._lost_on(DeviceLost):
            pipeline = self._compile(code, constants, control.stage_fields(lanes) if control and lanes else {})
        self._pipelines.add(pipeline)
        return pipeline

    def _compile(self, code: bytes, constants: Mapping[int, int], stage_fields: Mapping[str, object]) -> int:
        words = ctypes.create_string_buffer(code, len(code))
        module = self._create(self._api.vkCreateShaderModule, vk.ShaderModuleCreateInfo(codeSize=len(code), code=words))
        entries = [vk.SpecializationMapEntry(constantID=id_, offset=4 * n, size=4) for n, id_ in enumerate(constants)]
        data = vk.array([ctypes.c_uint32(value) for value in constants.values()])
        specialization = vk.SpecializationInfo(
            entryCount=len(entries), entries=vk.array(entries), dataSize=ctypes.sizeof(data), data=data
        )
        stage = vk.ShaderStageCreateInfo(
            stage=STAGE_COMPUTE, module=module, name=b"main", specialization=specialization, **stage_fields
        )
        info = vk.ComputePipelineCreateInfo(stage=stage, layout=self._layout)
        try:
            return vk.create(self._api.vkCreateComputePipelines, self._handle, None, 1, info.address, None)
        finally:
            self._api.vkDestroyShaderModule(self._handle, module, None)

    def destroy_pipeline(self, pipeline: int) -> None:
        # One that may still be running, or that belongs to the parent of a fork, has to be left alone.
        if not self._busy and not self._lost and self._process == os.getpid():
            self._pipelines.remove(pipeline)
            self._api.vkDestroyPipeline(self._handle, pipeline, None)

    def dispatch(
        self,
        pipeline: int,
        buffer: Buffer,
        push_constants: bytes,
        groups: Sequence[int],
        before: Sequence[Copy] = (),
        after: Sequence[Copy] = (),
    ) -> None:
        """Runs so many workgroups along three axes on `buffer` between two sets of copies, and waits for all of it."""
        api, descriptors = self._api, self._descriptors
        with self._submitted() as commands:
            descriptors.show(buffer)
            self._record_copies(before)
            api.vkCmdBindDescriptorSets(commands, _BIND_COMPUTE, self._layout, 0, 1, descriptors.pointer, 0, None)
            api.vkCmdBindPipeline(commands, _BIND_COMPUTE, pipeline)
            api.vkCmdPushConstants(commands, self._layout, STAGE_COMPUTE, 0, len(push_constants), push_constants)
            api.vkCmdDispatch(commands, *groups)
            self._record_barrier()
            self._record_copies(after)

    def copy(self, copy: Copy) -> None:
        with self._submitted():
            self._record_copies([copy])

    @contextmanager
    def _submitted(self) -> Iterator[int]:
        """Gives the command buffer to record into, and then runs it."""
        api, commands = self._api, self._commands
        # After any error here the state of the queue and the fence is unknown.
        with self._lost_on(VulkanError):
            api.vkBeginCommandBuffer(commands, self._begin)
            try:
                yield commands
            finally:  # After Ctrl-C too: one that is still being recorded may not be begun again.
                api.vkEndCommandBuffer(commands)
            # Set first, so that Ctrl-C cannot leave a run going that nobody waits for.
            self._busy = True
            api.vkQueueSubmit(self._queue, 1, self._submit, self._fence)
            has_ended = self._wait(self._hang_seconds)
        if not has_ended:
            raise VulkanError(f"the device did not finish within {self._hang_seconds:g} seconds")

    def _record_copies(self, copies: Sequence[Copy]) -> None:
        for source, source_offset, target, target_offset, size in copies:
            if size:
                region = vk.BufferCopy(srcOffset=source_offset, dstOffset=target_offset, size=size)
                self._api.vkCmdCopyBuffer(self._commands, source.handle, target.handle, 1, region.address)
        if copies:
            self._record_barrier()

    def _record_barrier(self) -> None:
        """What follows, the host included, sees all that has been written."""
        stages = _PIPELINE_COMPUTE | _PIPELINE_TRANSFER
        self._api.vkCmdPipelineBarrier(
            self._commands, stages, stages | _PIPELINE_HOST, 0, 1, self._barrier, 0, None, 0, None
        )

    def _wait(self, seconds: float) -> bool:
        api, deadline = self._api, time.monotonic() + seconds
        while api.vkWaitForFences(self._handle, 1, self._fence_pointer, 1, _WAIT_NANOSECONDS) == vk.TIMEOUT:
            if time.monotonic() > deadline:
                return False
        api.vkResetFences(self._handle, 1, self._fence_pointer)
        self._busy = False
        return True

    def _check_usable(self) -> None:
        if not self.is_usable():
            state = "was lost" if self._lost else "is still busy with a run that hung or was interrupted"
            raise VulkanError(f"the device {state}")

    @contextmanager
    def _lost_on(self, error: type[VulkanError]) -> Iterator[None]:
        try:
            yield
        except error:
            self._lost = True
            raise

    def _create(self, function: object, info: vk.Record) -> int:
        return vk.create(function, self._handle, info.address, None)

    def _create_commands(self) -> None:
        api = self._api
        info = vk.CommandPoolCreateInfo(flags=_POOL_RESET_BUFFERS, queueFamilyIndex=self._physical.queue_family)
        self._pool = self._create(api.vkCreateCommandPool, info)
        info = vk.CommandBufferAllocateInfo(pool=self._pool, count=1)
        self._commands = vk.create(api.vkAllocateCommandBuffers, self._handle, info.address)
        self._fence = self._create(api.vkCreateFence, vk.FenceCreateInfo())
        self._fence_pointer = ctypes.byref(ctypes.c_void_p(self._fence))
        self._begin = vk.CommandBufferBeginInfo(flags=_ONE_TIME_SUBMIT).address
        self._barrier = vk.MemoryBarrier(srcAccessMask=_WRITES, dstAccessMask=_READS | _WRITES).address
        self._submit = vk.SubmitInfo(commandBufferCount=1, commandBuffers=ctypes.c_void_p(self._commands)).address
