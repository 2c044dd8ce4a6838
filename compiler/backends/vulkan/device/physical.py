"""The Vulkan devices of this machine, and the choice among them."""

import ctypes
import re
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from ..features import TEXEL_READS
from . import api as vk
from . import subgroups
from .api import VulkanError
from .subgroups import SubgroupControl

_VERSION_1_2 = 1 << 22 | 2 << 12
_ENUMERATE_PORTABILITY = 1
_QUEUE_COMPUTE = 2
_INDEPENDENCE_ALL = 1
_KINDS = ("other", "integrated GPU", "discrete GPU", "virtual GPU", "CPU")
_PREFERENCE = ("discrete GPU", "integrated GPU", "virtual GPU", "other", "CPU")
# Lavapipe 22 loads for one invocation at a time, in a loop that stalls the CPU, but fetches eight texels at once.
_LOADS_SLOWLY = re.compile(r"llvmpipe Mesa 22\.")

# The features that are switched on where a device has them, by the structure that holds each.
_FEATURES = (
    (vk.Features, ("shaderFloat64", "shaderInt64")),
    (vk.Features11, ("storageBuffer16BitAccess",)),
    (
        vk.Features12,
        (
            "storageBuffer8BitAccess",
            "bufferDeviceAddress",
            "shaderBufferInt64Atomics",
            "shaderSharedInt64Atomics",
            "shaderSubgroupExtendedTypes",
        ),
    ),
)
# The bit of each class of subgroup operations. Vulkan gives these no names of the kind that features have.
_SUBGROUP_CLASSES = {"subgroupVote": 2, "subgroupArithmetic": 4, "subgroupBallot": 8, "subgroupShuffle": 16}


@dataclass(frozen=True)
class DeviceInfo:
    """What a device says of itself. `features` holds Vulkan's own names of features and float controls."""

    index: int
    name: str
    kind: str
    driver: str
    api_version: str
    features: frozenset[str]
    max_allocation: int
    max_storage_bytes: int  # that one descriptor shows
    max_texel_bytes: int  # that one view shows, in texels of 32 bits
    max_groups: tuple[int, ...]  # of one dispatch, on each axis
    max_workgroup_size: int
    max_shared_bytes: int
    subgroup_size: int

    @property
    def has_own_memory(self) -> bool:
        """Whether the host's memory is far away, across a bus."""
        return self.kind == "discrete GPU"


@dataclass(frozen=True)
class PhysicalDevice:
    api: SimpleNamespace
    handle: int
    queue_family: int
    info: DeviceInfo
    subgroup_control: SubgroupControl | None


def find_devices() -> tuple[PhysicalDevice, ...]:
    """Every device that has Vulkan 1.2 and a compute queue."""
    api = vk.load_api()
    application = vk.ApplicationInfo(applicationName=b"postc", apiVersion=_VERSION_1_2)
    # Unless it is asked to, the loader hides drivers that do not fully conform, such as MoltenVK.
    wanted = _offered(b"VK_KHR_portability_enumeration", api.vkEnumerateInstanceExtensionProperties, None)
    flags = _ENUMERATE_PORTABILITY if wanted else 0
    info = vk.InstanceCreateInfo(flags=flags, applicationInfo=application, **vk.extensions(wanted))
    instance = vk.create(api.vkCreateInstance, info.address, None)
    devices = []
    for index, handle in enumerate(vk.listing(api.vkEnumeratePhysicalDevices, ctypes.c_void_p, instance)):
        family = _compute_family(api, handle)
        if family is not None and _api_version(api, handle) >= _VERSION_1_2:
            described = _describe(api, handle, index)
            has_control = _offered(subgroups.EXTENSION, api.vkEnumerateDeviceExtensionProperties, handle, None)
            control = subgroups.query_control(api, handle, described.subgroup_size) if has_control else None
            devices.append(PhysicalDevice(api, handle, family, described, control))
    return tuple(devices)


def choose(devices: tuple[DeviceInfo, ...], wanted: int | str | None) -> DeviceInfo:
    """The device with the index `wanted`, or the best whose name or driver contains it. GPUs come before CPUs."""
    text = "" if wanted is None else str(wanted).strip().lower()
    if text.isdecimal():
        matches = [device for device in devices if device.index == int(text)]
    else:
        text = text.replace("lavapipe", "llvmpipe")  # The driver calls itself by the name of its code generator.
        matches = [device for device in devices if text in f"{device.name} {device.driver}".lower()]
    if not matches:
        listing = "; ".join(f"{device.index}: {device.name}" for device in devices)
        raise VulkanError(f"no Vulkan device matches {wanted!r}. The devices are {listing}")
    return min(matches, key=lambda device: _PREFERENCE.index(device.kind))


def feature_chain(enabled: frozenset[str], last: vk.Record | None = None) -> list[vk.Record]:
    """The feature structures, each linked to the next and the final one to `last`, with the named features set."""
    chain: list[vk.Record] = []
    for record, names in reversed(_FEATURES):
        chain.insert(0, record(pNext=chain[0] if chain else last, **{name: name in enabled for name in names}))
    return chain


def required_extensions(device: PhysicalDevice) -> list[bytes]:
    """A device that does not fully conform may only be opened with the extension by which it says so."""
    listed = device.api.vkEnumerateDeviceExtensionProperties
    subset = _offered(b"VK_KHR_portability_subset", listed, device.handle, None)
    return [*subset, subgroups.EXTENSION] if device.subgroup_control else subset


def _offered(name: bytes, enumerate_extensions: Any, *arguments: object) -> list[bytes]:
    offered = vk.listing(enumerate_extensions, vk.ExtensionProperties, *arguments)
    return [name] if any(each.name == name for each in offered) else []


def _api_version(api: SimpleNamespace, handle: int) -> int:
    properties = vk.Properties()
    api.vkGetPhysicalDeviceProperties(handle, ctypes.byref(properties, vk.Properties.apiVersion.offset))
    return properties.apiVersion


def _compute_family(api: SimpleNamespace, handle: int) -> int | None:
    families = vk.listing(api.vkGetPhysicalDeviceQueueFamilyProperties, vk.QueueFamilyProperties, handle)
    return next((index for index, family in enumerate(families) if family.flags & _QUEUE_COMPUTE), None)


def _describe(api: SimpleNamespace, handle: int, index: int) -> DeviceInfo:
    properties12 = vk.Properties12()
    properties11 = vk.Properties11(pNext=properties12)
    properties = vk.Properties(pNext=properties11)
    api.vkGetPhysicalDeviceProperties2(handle, properties.address)
    chain = feature_chain(frozenset())
    api.vkGetPhysicalDeviceFeatures2(handle, chain[0].address)
    features = {
        name for record, (_, names) in zip(chain, _FEATURES, strict=True) for name in names if getattr(record, name)
    }
    features |= {name for name, bit in _SUBGROUP_CLASSES.items() if properties11.subgroupSupportedOperations & bit}
    driver = (properties12.driverName + b" " + properties12.driverInfo).decode(errors="replace").strip()
    features |= {TEXEL_READS} if _LOADS_SLOWLY.match(driver) else set()
    version = properties.apiVersion
    return DeviceInfo(
        index=index,
        name=properties.deviceName.decode(errors="replace"),
        kind=_KINDS[properties.deviceType],
        driver=driver,
        api_version=f"{version >> 22 & 0x7F}.{version >> 12 & 0x3FF}.{version & 0xFFF}",
        features=frozenset(features | _float_controls(properties12)),
        max_allocation=properties11.maxMemoryAllocationSize,
        max_storage_bytes=properties.maxStorageBufferRange,
        max_texel_bytes=4 * properties.maxTexelBufferElements,
        max_groups=tuple(properties.maxComputeWorkGroupCount),
        max_workgroup_size=min(properties.maxComputeWorkGroupSize[0], properties.maxComputeWorkGroupInvocations),
        max_shared_bytes=properties.maxComputeSharedMemorySize,
        subgroup_size=properties11.subgroupSize,
    )


def _float_controls(properties: vk.Record) -> set[str]:
    controls = (
        ("SignedZeroInfNanPreserve", properties.signedZeroInfNanPreserve, _INDEPENDENCE_ALL),
        ("DenormPreserve", properties.denormPreserve, properties.denormBehaviorIndependence),
        ("RoundingModeRTE", properties.roundingModeRTE, properties.roundingModeIndependence),
    )
    found = set()
    for name, (_, has32, has64), independence in controls:
        # Where the widths cannot be set apart, a control is only usable if both have it.
        if (has32 and has64) or independence == _INDEPENDENCE_ALL:
            found |= {f"shader{name}Float{width}" for width, has in ((32, has32), (64, has64)) if has}
    return found
