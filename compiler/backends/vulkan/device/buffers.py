"""Buffers, in memory that the host maps or in the device's own."""

import ctypes
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..features import ADDRESSES
from . import api as vk
from .api import VulkanError
from .physical import PhysicalDevice

_USAGE_COPIES_TEXELS_AND_STORAGE, _USAGE_ADDRESS = 0x27, 0x20000
_ALLOCATE_ADDRESS = 2
_DEVICE_LOCAL, _HOST_VISIBLE, _HOST_COHERENT, _HOST_CACHED = 1, 2, 4, 8


@dataclass(frozen=True)
class Buffer:
    """One that is not mapped has no `host_address` and no `bytes`. Some devices give no `device_address`."""

    handle: int
    memory: int
    size: int
    device_address: int
    host_address: int
    bytes: np.ndarray


class Copy(NamedTuple):
    source: Buffer
    source_offset: int
    target: Buffer
    target_offset: int
    size: int


def allocate(physical: PhysicalDevice, device: int, size: int, mapped: bool) -> Buffer:
    api, is_addressed = physical.api, ADDRESSES in physical.info.features
    wanted = vk.BufferCreateInfo(size=size, usage=_USAGE_COPIES_TEXELS_AND_STORAGE | _USAGE_ADDRESS * is_addressed)
    handle = vk.create(api.vkCreateBuffer, device, wanted.address, None)
    needs = vk.MemoryRequirements()
    api.vkGetBufferMemoryRequirements(device, handle, needs.address)
    properties = vk.MemoryProperties()
    api.vkGetPhysicalDeviceMemoryProperties(physical.handle, properties.address)
    allowed = [index for index in range(properties.typeCount) if needs.memoryTypeBits >> index & 1]
    info = vk.MemoryAllocateInfo(
        pNext=vk.MemoryAllocateFlagsInfo(flags=_ALLOCATE_ADDRESS * is_addressed),
        allocationSize=needs.size,
        memoryTypeIndex=memory_type({index: properties.types[index].flags for index in allowed}, mapped),
    )
    try:
        memory = vk.create(api.vkAllocateMemory, device, info.address, None)
    except VulkanError:
        api.vkDestroyBuffer(device, handle, None)
        raise
    api.vkBindBufferMemory(device, handle, memory, 0)
    query = vk.BufferDeviceAddressInfo(buffer=handle)
    device_address = api.vkGetBufferDeviceAddress(device, query.address) if is_addressed else 0
    if not mapped:
        return Buffer(handle, memory, size, device_address, 0, np.empty(0, np.uint8))
    host_address = vk.create(api.vkMapMemory, device, memory, 0, size, 0)
    contents = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(host_address))
    return Buffer(handle, memory, size, device_address, host_address, contents)


def free(physical: PhysicalDevice, device: int, buffer: Buffer) -> None:
    physical.api.vkDestroyBuffer(device, buffer.handle, None)
    physical.api.vkFreeMemory(device, buffer.memory, None)


def memory_type(flags: dict[int, int], mapped: bool) -> int:
    """The index of the best type of memory. Vulkan promises one that is coherent, and one that is the device's own.

    Cached memory reads back faster. The part of a card's memory that the host can see may be as small as 256 MiB.
    """
    needed = _HOST_VISIBLE | _HOST_COHERENT if mapped else _DEVICE_LOCAL
    usable = [index for index in flags if flags[index] & needed == needed]
    return max(usable, key=lambda index: flags[index] & _HOST_CACHED if mapped else ~flags[index] & _HOST_VISIBLE)
