"""The part of the Vulkan 1.2 C API that compute work needs, through ctypes. Only 64-bit hosts are supported."""

import contextlib
import ctypes
import sys
from collections.abc import Sequence
from ctypes import c_char_p, c_int32, c_size_t, c_uint32, c_uint64, c_void_p
from types import SimpleNamespace
from typing import Any

from ....options import homebrew_folders

TIMEOUT = 2
STAGE_COMPUTE = 0x20
_RESULT_NAMES = {
    -1: "out of host memory",
    -2: "out of device memory",
    -3: "initialization failed",
    -4: "the device was lost",
    -5: "memory could not be mapped",
    -7: "an extension is not present",
    -8: "a feature is not present",
    -9: "there is no compatible driver",
    -13: "the driver gave no reason",
}
_LOADER_NAMES = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}

# One letter a C type: `p` is a pointer or a handle, `u` a 32-bit number, flag set or enumerant, `q` a 64-bit number.
_TYPES = {"p": c_void_p, "u": c_uint32, "q": c_uint64, "z": c_size_t, "s": c_char_p}

_RETURNING_RESULT = {
    "vkCreateInstance": "ppp",
    "vkEnumerateInstanceExtensionProperties": "ppp",
    "vkEnumeratePhysicalDevices": "ppp",
    "vkEnumerateDeviceExtensionProperties": "pppp",
    "vkCreateDevice": "pppp",
    "vkCreateBuffer": "pppp",
    "vkAllocateMemory": "pppp",
    "vkBindBufferMemory": "pppq",
    "vkMapMemory": "ppqqup",
    "vkCreateBufferView": "pppp",
    "vkCreateDescriptorSetLayout": "pppp",
    "vkCreateDescriptorPool": "pppp",
    "vkAllocateDescriptorSets": "ppp",
    "vkCreatePipelineLayout": "pppp",
    "vkCreateShaderModule": "pppp",
    "vkCreateComputePipelines": "ppuppp",
    "vkCreateCommandPool": "pppp",
    "vkAllocateCommandBuffers": "ppp",
    "vkBeginCommandBuffer": "pp",
    "vkEndCommandBuffer": "p",
    "vkCreateFence": "pppp",
    "vkResetFences": "pup",
    "vkWaitForFences": "pupuq",
    "vkQueueSubmit": "pupp",
}
_RETURNING_NOTHING = {
    "vkGetPhysicalDeviceProperties": "pp",
    "vkGetPhysicalDeviceProperties2": "pp",
    "vkGetPhysicalDeviceFeatures2": "pp",
    "vkGetPhysicalDeviceMemoryProperties": "pp",
    "vkGetPhysicalDeviceQueueFamilyProperties": "ppp",
    "vkGetDeviceQueue": "puup",
    "vkGetBufferMemoryRequirements": "ppp",
    "vkUpdateDescriptorSets": "pupup",
    "vkCmdBindPipeline": "pup",
    "vkCmdBindDescriptorSets": "pupuupup",
    "vkCmdPushConstants": "ppuuup",
    "vkCmdDispatch": "puuu",
    "vkCmdCopyBuffer": "pppup",
    "vkCmdPipelineBarrier": "puuuupupup",
    "vkDestroyBuffer": "ppp",
    "vkFreeMemory": "ppp",
    "vkDestroyBufferView": "ppp",
    "vkDestroyDescriptorPool": "ppp",
    "vkDestroyDescriptorSetLayout": "ppp",
    "vkDestroyShaderModule": "ppp",
    "vkDestroyPipeline": "ppp",
    "vkDestroyPipelineLayout": "ppp",
    "vkDestroyCommandPool": "ppp",
    "vkDestroyFence": "ppp",
    "vkDestroyDevice": "pp",
    "vkDeviceWaitIdle": "p",  # Its result is of no use: it is called only on a device that has failed.
}


class VulkanError(RuntimeError):
    """A Vulkan call failed, or there is no loader or device to call."""


class DeviceLost(VulkanError):
    """The logical device can run nothing more."""


class OutOfMemory(VulkanError):
    """The host or the device had no memory left, which Vulkan allows at any time."""


_ERRORS = {-1: OutOfMemory, -2: OutOfMemory, -4: DeviceLost}


def open_loader() -> ctypes.CDLL:
    """The system's Vulkan loader, or else Homebrew's. Opening it loads no driver."""
    name = _LOADER_NAMES.get(sys.platform, "libvulkan.so.1")
    for path in (name, *(folder / name for folder in homebrew_folders("lib"))):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(str(path))
    raise VulkanError(f"the Vulkan loader ({name}) was not found")


def load_api() -> SimpleNamespace:
    """The loader's functions. Those that return an error code raise `VulkanError` instead."""
    loader = open_loader()
    api = SimpleNamespace()
    for name, letters in (_RETURNING_RESULT | _RETURNING_NOTHING).items():
        function = _function(loader, name, letters, c_int32 if name in _RETURNING_RESULT else None)
        if name in _RETURNING_RESULT:
            function.errcheck = _check
        setattr(api, name, function)
    api.vkGetBufferDeviceAddress = _function(loader, "vkGetBufferDeviceAddress", "pp", c_uint64)
    return api


def _function(loader: ctypes.CDLL, name: str, letters: str, result: type | None) -> Any:
    if not hasattr(loader, name):
        raise VulkanError(f"the Vulkan loader is older than version 1.2: it lacks {name}")
    function = getattr(loader, name)
    function.argtypes = [_TYPES[letter] for letter in letters]
    function.restype = result
    return function


def _check(result: int, function: Any, _arguments: object) -> int:
    if result < 0:
        reason = _RESULT_NAMES.get(result, f"error {result}")
        raise _ERRORS.get(result, VulkanError)(f"{function.__name__} failed: {reason}")
    return result


def create(function: Any, *arguments: object) -> int:
    """Calls a function whose last parameter receives a handle, and returns the handle."""
    handle = c_void_p()
    function(*arguments, ctypes.byref(handle))
    return handle.value or 0


def listing(function: Any, element: Any, *arguments: object) -> list[Any]:
    """Calls a function whose last two parameters receive a count and an array, and returns the elements."""
    count = c_uint32()
    function(*arguments, ctypes.byref(count), None)
    elements = (element * count.value)()
    function(*arguments, ctypes.byref(count), elements)
    return elements[: count.value]


def array(elements: Sequence[Any]) -> ctypes.Array:
    """A C array of copies of some ctypes objects, which are of one type."""
    element: Any = type(elements[0])
    return (element * len(elements))(*elements)


def extensions(names: Sequence[bytes]) -> dict[str, object]:
    """The fields with which a structure that creates an instance or a device enables these extensions."""
    return {"extensionCount": len(names), "extensions": (c_char_p * len(names))(*names)}


class Record(ctypes.Structure):
    """A Vulkan structure. Pointer fields take the ctypes objects themselves, which the record then keeps alive."""

    structure_type: int | None = None

    def __init__(self, **fields: object) -> None:
        super().__init__()
        if self.structure_type is not None:
            self.sType = self.structure_type
        self.pointees = []
        types = {field[0]: field[1] for field in self._fields_}
        for name, value in fields.items():
            if types[name] is c_void_p and not isinstance(value, int | None):
                self.pointees.append(value)
                value = ctypes.addressof(value)  # type: ignore[arg-type]
            setattr(self, name, value)

    @property
    def address(self) -> Any:
        return ctypes.byref(self)


def _record(structure_type: int | None, fields: str, **nested: type) -> type[Record]:
    """Declares a structure from `name:letter` pairs. One with a structure type starts with `sType` and `pNext`."""
    text = fields if structure_type is None else f"sType:u pNext:p {fields}"
    types = _TYPES | nested
    members = [(name, types[kind]) for name, kind in (field.split(":") for field in text.split())]
    return type("Record", (Record,), {"_fields_": members, "structure_type": structure_type})


def _numbers(count: int) -> type:
    return c_uint32 * count


ApplicationInfo = _record(0, "applicationName:s applicationVersion:u engineName:s engineVersion:u apiVersion:u")
InstanceCreateInfo = _record(1, "flags:u applicationInfo:p layerCount:u layers:p extensionCount:u extensions:p")
DeviceQueueCreateInfo = _record(2, "flags:u queueFamilyIndex:u queueCount:u priorities:p")
DeviceCreateInfo = _record(
    3, "flags:u queueInfoCount:u queueInfos:p layerCount:u layers:p extensionCount:u extensions:p features:p"
)
SubmitInfo = _record(
    4, "waitCount:u waits:p waitStages:p commandBufferCount:u commandBuffers:p signalCount:u signals:p"
)
MemoryAllocateInfo = _record(5, "allocationSize:q memoryTypeIndex:u")
FenceCreateInfo = _record(8, "flags:u")
BufferCreateInfo = _record(12, "flags:u size:q usage:u sharingMode:u familyCount:u families:p")
BufferViewCreateInfo = _record(13, "flags:u buffer:p format:u offset:q range:q")
ShaderModuleCreateInfo = _record(16, "flags:u codeSize:z code:p")
ShaderStageCreateInfo = _record(18, "flags:u stage:u module:p name:s specialization:p")
ComputePipelineCreateInfo = _record(
    29, "flags:u stage:stage layout:p basePipeline:p basePipelineIndex:u", stage=ShaderStageCreateInfo
)
PipelineLayoutCreateInfo = _record(30, "flags:u setLayoutCount:u setLayouts:p rangeCount:u pushConstantRanges:p")
DescriptorSetLayoutCreateInfo = _record(32, "flags:u bindingCount:u bindings:p")
DescriptorPoolCreateInfo = _record(33, "flags:u maxSets:u sizeCount:u sizes:p")
DescriptorSetAllocateInfo = _record(34, "pool:p count:u layouts:p")
WriteDescriptorSet = _record(35, "set:p binding:u element:u count:u type:u imageInfo:p bufferInfo:p texelView:p")
CommandPoolCreateInfo = _record(39, "flags:u queueFamilyIndex:u")
CommandBufferAllocateInfo = _record(40, "pool:p level:u count:u")
CommandBufferBeginInfo = _record(42, "flags:u inheritance:p")
MemoryBarrier = _record(46, "srcAccessMask:u dstAccessMask:u")
MemoryAllocateFlagsInfo = _record(1000060000, "flags:u deviceMask:u")
SubgroupSizeControlProperties = _record(1000225000, "least:u most:u mostSubgroups:u stages:u")
RequiredSubgroupSize = _record(1000225001, "size:u")
SubgroupSizeControlFeatures = _record(1000225002, "subgroupSizeControl:u computeFullSubgroups:u")
BufferDeviceAddressInfo = _record(1000244001, "buffer:p")

BufferCopy = _record(None, "srcOffset:q dstOffset:q size:q")
DescriptorBufferInfo = _record(None, "buffer:p offset:q range:q")
DescriptorPoolSize = _record(None, "type:u count:u")
DescriptorSetLayoutBinding = _record(None, "binding:u type:u count:u stageFlags:u samplers:p")
ExtensionProperties = _record(None, "name:text specVersion:u", text=ctypes.c_char * 256)
MemoryRequirements = _record(None, "size:q alignment:q memoryTypeBits:u")
PushConstantRange = _record(None, "stageFlags:u offset:u size:u")
QueueFamilyProperties = _record(None, "flags:u queueCount:u rest:rest", rest=_numbers(4))
SpecializationInfo = _record(None, "entryCount:u entries:p dataSize:z data:p")
SpecializationMapEntry = _record(None, "constantID:u offset:u size:z")
_MemoryType = _record(None, "flags:u heapIndex:u")
_MemoryHeap = _record(None, "size:q flags:u")
MemoryProperties = _record(
    None, "typeCount:u types:types heapCount:u heaps:heaps", types=_MemoryType * 32, heaps=_MemoryHeap * 16
)

# The query structures have hundreds of members. Those that are not needed are spanned by the `skip` fields.
Features = _record(1000059000, "skip0:a shaderFloat64:u shaderInt64:u skip1:b", a=_numbers(39), b=_numbers(14))
Features11 = _record(49, "storageBuffer16BitAccess:u skip0:a", a=_numbers(11))
Features12 = _record(
    51,
    "skip0:a storageBuffer8BitAccess:u skip1:a shaderBufferInt64Atomics:u shaderSharedInt64Atomics:u skip2:b "
    "shaderSubgroupExtendedTypes:u skip3:a skip4:u bufferDeviceAddress:u skip5:c",
    a=_numbers(2),
    b=_numbers(27),
    c=_numbers(8),
)
Properties = _record(
    1000059001,
    "apiVersion:u skip0:a deviceType:u deviceName:text skip3:d maxTexelBufferElements:u skip4:u "
    "maxStorageBufferRange:u skip1:b maxComputeSharedMemorySize:u "
    "maxComputeWorkGroupCount:axes maxComputeWorkGroupInvocations:u maxComputeWorkGroupSize:axes skip2:c",
    a=_numbers(3),
    b=_numbers(46),
    c=_numbers(70),
    d=_numbers(10),
    axes=_numbers(3),
    text=ctypes.c_char * 256,
)
Properties11 = _record(
    50,
    "skip0:a subgroupSize:u skip1:u subgroupSupportedOperations:u skip2:b maxMemoryAllocationSize:q",
    a=_numbers(12),
    b=_numbers(7),
)
Properties12 = _record(
    52,
    "driverID:u driverName:text driverInfo:text conformanceVersion:u denormBehaviorIndependence:u "
    "roundingModeIndependence:u signedZeroInfNanPreserve:widths denormPreserve:widths denormFlushToZero:widths "
    "roundingModeRTE:widths skip0:a",
    a=_numbers(36),
    widths=_numbers(3),
    text=ctypes.c_char * 256,
)
