"""An open device: one mapped buffer, one command buffer, and pipelines that take only push constants."""

import ctypes
import os
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass

import numpy as np

from . import api as vk
from .api import DeviceLost, VulkanError
from .physical import PhysicalDevice, feature_chain

PUSH_CONSTANT_BYTES = 128  # The least that Vulkan guarantees, so a module fits every device.
HANG_SECONDS = 120.0

_STAGE_COMPUTE = 0x20
_BIND_COMPUTE = 1
_USAGE_STORAGE_BY_ADDRESS = 0x20020
_ALLOCATE_ADDRESS = 2
_HOST_VISIBLE_COHERENT, _HOST_CACHED = 6, 8
_POOL_RESET_BUFFERS = 2
_ONE_TIME_SUBMIT = 1
_PIPELINE_COMPUTE, _PIPELINE_HOST = 0x800, 0x4000
_SHADER_WRITE, _HOST_READ = 0x40, 0x2000
_SMALLEST_BUFFER = 1 << 20
_LARGEST_KEPT_BUFFER = 1 << 27
_WAIT_NANOSECONDS = 100_000_000  # Short waits let Python see Ctrl-C.


@dataclass(frozen=True)
class Buffer:
    handle: int
    memory: int
    host_address: int
    device_address: int
    bytes: np.ndarray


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
        self._buffer: Buffer | None = None
        queue = vk.DeviceQueueCreateInfo(
            queueFamilyIndex=physical.queue_family, queueCount=1, priorities=ctypes.c_float(1.0)
        )
        info = vk.DeviceCreateInfo(pNext=feature_chain(self.info.features)[0], queueInfoCount=1, queueInfos=queue)
        self._handle = vk.create(api.vkCreateDevice, physical.handle, info.address, None)
        self._queue = vk.create(api.vkGetDeviceQueue, self._handle, physical.queue_family, 0)
        push_range = vk.PushConstantRange(stageFlags=_STAGE_COMPUTE, size=PUSH_CONSTANT_BYTES)
        layout = vk.PipelineLayoutCreateInfo(rangeCount=1, pushConstantRanges=push_range)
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
            self._free_buffer()
            api.vkDestroyFence(handle, self._fence, None)
            api.vkDestroyCommandPool(handle, self._pool, None)
            api.vkDestroyPipelineLayout(handle, self._layout, None)
            api.vkDestroyDevice(handle, None)

    def reserve(self, size: int) -> Buffer:
        """The buffer, with room for at least `size` bytes and no particular contents."""
        self._check_usable()
        if self._buffer is None or not size <= len(self._buffer.bytes) <= max(size, _LARGEST_KEPT_BUFFER):
            self._free_buffer()
            rounded = max(_SMALLEST_BUFFER, 1 << (size - 1).bit_length())
            with self._lost_on(DeviceLost):
                self._buffer = self._allocate(rounded if rounded <= _LARGEST_KEPT_BUFFER else size)
        return self._buffer

    def create_pipeline(self, code: bytes, workgroup_size: int) -> int:
        """Compiles a module whose specialization constant 0 is the workgroup size."""
        self._check_usable()
        with self._lost_on(DeviceLost):
            pipeline = self._compile(code, workgroup_size)
        self._pipelines.add(pipeline)
        return pipeline

    def _compile(self, code: bytes, workgroup_size: int) -> int:
        words = ctypes.create_string_buffer(code, len(code))
        module = self._create(self._api.vkCreateShaderModule, vk.ShaderModuleCreateInfo(codeSize=len(code), code=words))
        specialization = vk.SpecializationInfo(
            entryCount=1, entries=vk.SpecializationMapEntry(size=4), dataSize=4, data=ctypes.c_uint32(workgroup_size)
        )
        stage = vk.ShaderStageCreateInfo(
            stage=_STAGE_COMPUTE, module=module, name=b"main", specialization=specialization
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

    def dispatch(self, pipeline: int, push_constants: bytes, groups: int) -> None:
        """Runs `groups` workgroups over the buffer, and waits for them."""
        # After any error here the state of the queue and the fence is unknown.
        with self._lost_on(VulkanError):
            self._submit_commands(pipeline, push_constants, groups)
            has_ended = self._wait(self._hang_seconds)
        if not has_ended:
            raise VulkanError(f"the device did not finish within {self._hang_seconds:g} seconds")

    def _submit_commands(self, pipeline: int, push_constants: bytes, groups: int) -> None:
        api, commands = self._api, self._commands
        api.vkBeginCommandBuffer(commands, self._begin)
        api.vkCmdBindPipeline(commands, _BIND_COMPUTE, pipeline)
        api.vkCmdPushConstants(commands, self._layout, _STAGE_COMPUTE, 0, len(push_constants), push_constants)
        api.vkCmdDispatch(commands, groups, 1, 1)
        api.vkCmdPipelineBarrier(commands, _PIPELINE_COMPUTE, _PIPELINE_HOST, 0, 1, self._barrier, 0, None, 0, None)
        api.vkEndCommandBuffer(commands)
        # Set first, so that Ctrl-C cannot leave a run going that nobody waits for.
        self._busy = True
        api.vkQueueSubmit(self._queue, 1, self._submit, self._fence)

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

    def _free_buffer(self) -> None:
        if self._buffer is not None:
            self._api.vkDestroyBuffer(self._handle, self._buffer.handle, None)
            self._api.vkFreeMemory(self._handle, self._buffer.memory, None)
            self._buffer = None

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
        self._barrier = vk.MemoryBarrier(srcAccessMask=_SHADER_WRITE, dstAccessMask=_HOST_READ).address
        self._submit = vk.SubmitInfo(commandBufferCount=1, commandBuffers=ctypes.c_void_p(self._commands)).address

    def _allocate(self, size: int) -> Buffer:
        api = self._api
        handle = self._create(api.vkCreateBuffer, vk.BufferCreateInfo(size=size, usage=_USAGE_STORAGE_BY_ADDRESS))
        needs = vk.MemoryRequirements()
        api.vkGetBufferMemoryRequirements(self._handle, handle, needs.address)
        flags = vk.MemoryAllocateFlagsInfo(flags=_ALLOCATE_ADDRESS)
        info = vk.MemoryAllocateInfo(
            pNext=flags, allocationSize=needs.size, memoryTypeIndex=self._memory_type(needs.memoryTypeBits)
        )
        try:
            memory = self._create(api.vkAllocateMemory, info)
        except VulkanError:
            api.vkDestroyBuffer(self._handle, handle, None)
            raise
        api.vkBindBufferMemory(self._handle, handle, memory, 0)
        host_address = vk.create(api.vkMapMemory, self._handle, memory, 0, size, 0)
        query = vk.BufferDeviceAddressInfo(buffer=handle)
        device_address = api.vkGetBufferDeviceAddress(self._handle, query.address)
        contents = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(host_address))
        return Buffer(handle, memory, host_address, device_address, contents)

    def _memory_type(self, allowed: int) -> int:
        """Coherent memory that the host can map; Vulkan guarantees one such type. Cached memory reads back faster."""
        properties = vk.MemoryProperties()
        self._api.vkGetPhysicalDeviceMemoryProperties(self._physical.handle, properties.address)
        flags = {index: properties.types[index].flags for index in range(properties.typeCount) if allowed >> index & 1}
        usable = [index for index in flags if flags[index] & _HOST_VISIBLE_COHERENT == _HOST_VISIBLE_COHERENT]
        return max(usable, key=lambda index: flags[index] & _HOST_CACHED)
