"""Keeps each device open for as long as it works: opening and probing one costs more than compiling a kernel."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from functools import cache

from ...errors import ToolMissing
from ...options import Options
from .device.api import VulkanError
from .device.logical import Device
from .device.physical import DeviceInfo, PhysicalDevice, choose, find_devices
from .exactness import Exactness, measure_exactness

_REMEDY = "run `samebits setup` to install the Vulkan loader and lavapipe, a driver that needs no GPU"
_measured: dict[DeviceInfo, Exactness] = {}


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
    """The chosen device. One that was lost or hangs is replaced."""
    info, process = device_info(options), os.getpid()
    devices = _open_devices(process)
    if info not in devices:
        devices.setdefault(info, _open(info, _physical_devices(process)))
    with devices[info].lock:
        if not (old := devices[info]).is_usable():
            # The physical device may be lost too, so the new one comes from a new instance.
            devices[info] = _open(info, None, old.lock)
            old.discard()
        return devices[info]


def device_exactness(options: Options) -> Exactness:
    info = device_info(options)
    if info not in _measured:
        _measured[info] = measure_exactness(open_device(options))
    return _measured[info]


# The process id is part of each key, because a forked child cannot use what its parent opened.
@cache
def _physical_devices(_process: int) -> tuple[PhysicalDevice, ...]:
    return find_devices()


@cache
def _open_devices(_process: int) -> dict[DeviceInfo, Device]:
    return {}


def _open(
    info: DeviceInfo, among: Sequence[PhysicalDevice] | None, lock: AbstractContextManager | None = None
) -> Device:
    try:
        physical = next((each for each in among or find_devices() if each.info == info), None)
        if physical is None:
            raise VulkanError("it was lost, and has not come back")
        return Device(physical, lock=lock)
    except VulkanError as error:
        raise ToolMissing(f"cannot open {info.name} ({error}): choose another device") from None
