"""Opens each device once in a process: opening and probing one costs more than compiling a kernel."""

import os
from functools import cache

from ...errors import ToolMissing
from ...options import Options
from .device.api import VulkanError
from .device.logical import Device
from .device.physical import DeviceInfo, PhysicalDevice, choose, find_devices
from .exactness import Exactness, measure_exactness

_REMEDY = "run `samebits setup` to install the Vulkan loader and lavapipe, a driver that needs no GPU"


def all_devices() -> tuple[DeviceInfo, ...]:
    try:
        devices = tuple(device.info for device in _physical_devices(os.getpid()))
    except VulkanError as error:
        raise ToolMissing(f"Vulkan is not available ({error}): {_REMEDY}") from None
    if not devices:
        raise ToolMissing(f"no device has Vulkan 1.2 and a compute queue: {_REMEDY}")
    return devices


def device_info(options: Options) -> DeviceInfo:
    try:
        return choose(all_devices(), options.device)
    except VulkanError as error:
        raise ToolMissing(str(error)) from None


def open_device(options: Options) -> Device:
    return _open(os.getpid(), device_info(options).index)


def device_exactness(options: Options) -> Exactness:
    return _exactness(open_device(options))


# The process id is part of each key, because a forked child cannot use what its parent opened.
@cache
def _physical_devices(_process: int) -> tuple[PhysicalDevice, ...]:
    return find_devices()


@cache
def _open(process: int, index: int) -> Device:
    physical = next(device for device in _physical_devices(process) if device.info.index == index)
    try:
        return Device(physical)
    except VulkanError as error:
        raise ToolMissing(f"cannot open {physical.info.name} ({error}): choose another device") from None


_exactness = cache(measure_exactness)
