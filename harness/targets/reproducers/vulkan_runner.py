"""Runs shader.spvasm on the buffer in dispatch.json, and exits non-zero if the driver leaves the wrong bits.

It needs Python, spirv-as and a Vulkan loader. The shader finds the buffer through the device address in the first
eight bytes of its push constants, or through descriptors: binding 0 shows it as storage, and 1 and 2 as texels.
A workgroup kernel has its "groups" and its specialization "constants" in dispatch.json. What it prints is not checked.
"""

import ctypes
import json
import math
import os
import struct
import subprocess
import sys
from pathlib import Path
from typing import Any

WORKGROUP_SIZE = 64
PUSH_CONSTANT_BYTES = 128
DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
COMPUTE_STAGE = 0x20
WAIT_NANOSECONDS = 10**10
DESCRIPTOR_TYPES = (7, 4, 4)  # of each binding: a storage buffer, and two uniform texel buffers
TEXEL_FORMATS = {1: 98, 2: 101}  # R32_UINT and R32G32_UINT, by binding


class Vulkan:
    """Every argument and handle is passed as a 64-bit word, and every structure is packed with `struct`."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL("libvulkan.so.1")
        self.kept: list[ctypes.Array] = []

    def data(self, content: bytes, size: int = 0) -> int:
        self.kept.append(ctypes.create_string_buffer(content, max(size, len(content) + 8)))
        return ctypes.addressof(self.kept[-1])

    def info(self, structure_type: int, fields: str = "", *values: int, chain: int = 0) -> int:
        """A structure whose fields after those given are zero."""
        return self.data(struct.pack(f"IP{fields}", structure_type, chain, *values), 512)

    def call(self, name: str, *args: int, returns: Any = ctypes.c_int32) -> int:
        function = getattr(self.library, name)
        function.restype, function.argtypes = returns, [ctypes.c_uint64] * len(args)
        return function(*args)

    def check(self, name: str, *args: int) -> None:
        if status := self.call(name, *args):
            sys.exit(f"{name} failed with status {status}")

    def make(self, name: str, *args: int) -> int:
        handle = self.data(b"")
        self.check(name, *args, handle)
        return read("Q", handle)[0]

    def query(self, name: str, *args: int) -> int:
        answer = self.data(b"", 4096)
        self.call(name, *args, answer)
        return answer


def read(fields: str, address: int) -> tuple:
    return struct.unpack(fields, ctypes.string_at(address, struct.calcsize(fields)))


def open_device(vk: Vulkan, wanted: str) -> tuple[int, int, int]:
    """The physical device, the logical one with all its features on, and the family of its compute queue."""
    application = vk.info(0, "PIPII", 0, 0, 0, 0, 1 << 22 | 2 << 12)
    instance = vk.make("vkCreateInstance", vk.info(1, "IP", 0, application), 0)
    count = vk.data(struct.pack("I", 16))
    devices = vk.query("vkEnumeratePhysicalDevices", instance, count)
    names = {
        handle: ctypes.string_at(vk.query("vkGetPhysicalDeviceProperties", handle) + 20).decode()
        for handle in read(f"{read('I', count)[0]}Q", devices)
    }
    physical = min(names, key=lambda handle: names[handle] != wanted)
    print(f"device: {names[physical]}" + f", but the fault was found on {wanted}" * (names[physical] != wanted))
    families = read("96I", vk.query("vkGetPhysicalDeviceQueueFamilyProperties", physical, vk.data(b"\x10")))
    family = next(index for index, flags in enumerate(families[::6]) if flags & 2)
    features = vk.info(1000059000, chain=vk.info(49, chain=vk.info(51)))
    vk.call("vkGetPhysicalDeviceFeatures2", physical, features)
    queue = vk.info(2, "IIIP", 0, family, 1, vk.data(struct.pack("f", 1)))
    return physical, vk.make("vkCreateDevice", physical, vk.info(3, "IIP", 0, 1, queue, chain=features), 0), family


def allocate(vk: Vulkan, physical: int, device: int, size: int, is_addressed: bool) -> tuple[int, int, int]:
    """A coherent buffer, and its addresses for the host and for the device."""
    buffer = vk.make("vkCreateBuffer", device, vk.info(12, "IQI", 0, size, 0x24 | 0x20000 * is_addressed), 0)
    needed, _, allowed = read("QQI", vk.query("vkGetBufferMemoryRequirements", device, buffer))
    flags = read("65I", vk.query("vkGetPhysicalDeviceMemoryProperties", physical))[1::2]
    kind = next(index for index in range(32) if allowed >> index & 1 and flags[index] & 6 == 6)
    addressing = vk.info(1000060000, "I", 2 * is_addressed)
    memory = vk.make("vkAllocateMemory", device, vk.info(5, "QI", needed, kind, chain=addressing), 0)
    vk.check("vkBindBufferMemory", device, buffer, memory, 0)
    query = vk.info(1000244001, "Q", buffer)
    address = vk.call("vkGetBufferDeviceAddress", device, query, returns=ctypes.c_uint64) if is_addressed else 0
    return buffer, vk.make("vkMapMemory", device, memory, 0, size, 0), address


def describe(vk: Vulkan, device: int, buffer: int, size: int) -> tuple[int, int]:
    """Pointers to the handles of a descriptor set that shows the buffer, and of its layout."""
    bindings = b"".join(struct.pack("IIIIP", n, kind, 1, COMPUTE_STAGE, 0) for n, kind in enumerate(DESCRIPTOR_TYPES))
    layout = vk.make("vkCreateDescriptorSetLayout", device, vk.info(32, "IIP", 0, 3, vk.data(bindings)), 0)
    sizes = b"".join(struct.pack("II", kind, 1) for kind in DESCRIPTOR_TYPES)
    pool = vk.make("vkCreateDescriptorPool", device, vk.info(33, "IIIP", 0, 1, 3, vk.data(sizes)), 0)
    layouts = vk.data(struct.pack("Q", layout))
    handle = vk.make("vkAllocateDescriptorSets", device, vk.info(34, "QIP", pool, 1, layouts))
    whole = vk.data(struct.pack("QQQ", buffer, 0, size))
    for binding, kind in enumerate(DESCRIPTOR_TYPES):
        view = 0
        if binding in TEXEL_FORMATS:
            wanted = vk.info(13, "IQIQQ", 0, buffer, TEXEL_FORMATS[binding], 0, size // 8 * 8)
            view = vk.data(struct.pack("Q", vk.make("vkCreateBufferView", device, wanted, 0)))
        write = vk.info(35, "QIIIIPPP", handle, binding, 0, 1, kind, 0, whole, view)
        vk.call("vkUpdateDescriptorSets", device, 1, write, 0, 0)
    return vk.data(struct.pack("Q", handle)), layouts


def specialization(vk: Vulkan, constants: dict[str, int]) -> int:
    entries = b"".join(struct.pack("IIN", int(id_), 4 * n, 4) for n, id_ in enumerate(constants))
    values = struct.pack(f"{len(constants)}I", *constants.values())
    return vk.data(struct.pack("IPNP", len(constants), vk.data(entries), len(values), vk.data(values)))


def run_shader(code: bytes, run: dict[str, Any]) -> bytearray:
    vk, image = Vulkan(), bytes.fromhex(run["buffer"])
    physical, device, family = open_device(vk, run["device"])
    buffer, host, address = allocate(vk, physical, device, len(image), b"SPV_KHR_physical_storage_buffer" in code)
    sets, set_layouts = describe(vk, device, buffer, len(image))
    ctypes.memmove(host, image, len(image))
    push_range = vk.data(struct.pack("III", COMPUTE_STAGE, 0, PUSH_CONSTANT_BYTES))
    layout = vk.make("vkCreatePipelineLayout", device, vk.info(30, "IIPIP", 0, 1, set_layouts, 1, push_range), 0)
    module = vk.make("vkCreateShaderModule", device, vk.info(16, "INP", 0, len(code), vk.data(code)), 0)
    stage = (18, 0, 0, COMPUTE_STAGE, module, vk.data(b"main"), specialization(vk, run.get("constants", {})))
    pipeline = vk.make("vkCreateComputePipelines", device, 0, 1, vk.info(29, "I0PIPIIQPPQ", 0, *stage, layout), 0)
    pool = vk.make("vkCreateCommandPool", device, vk.info(39, "II", 0, family), 0)
    queue = read("Q", vk.query("vkGetDeviceQueue", device, family, 0))[0]
    for dispatch in run["dispatches"]:
        arguments = struct.pack("Q", address) + bytes.fromhex(dispatch["arguments"])[8:]
        ctypes.memmove(host, arguments, len(arguments))
        commands = vk.make("vkAllocateCommandBuffers", device, vk.info(40, "QII", pool, 0, 1))
        vk.check("vkBeginCommandBuffer", commands, vk.info(42))
        vk.call("vkCmdBindPipeline", commands, 1, pipeline)
        vk.call("vkCmdBindDescriptorSets", commands, 1, layout, 0, 1, sets, 0, 0)
        pushed = vk.data(arguments, PUSH_CONSTANT_BYTES)
        vk.call("vkCmdPushConstants", commands, layout, COMPUTE_STAGE, 0, PUSH_CONSTANT_BYTES, pushed)
        groups = run.get("groups", (-(-dispatch["invocations"] // WORKGROUP_SIZE), 1, 1))
        vk.call("vkCmdDispatch", commands, *groups)
        vk.call("vkCmdPipelineBarrier", commands, 0x800, 0x4000, 0, 1, vk.info(46, "II", 0x40, 0x2000), 0, 0, 0, 0)
        vk.check("vkEndCommandBuffer", commands)
        fence = vk.make("vkCreateFence", device, vk.info(8), 0)
        vk.check("vkQueueSubmit", queue, 1, vk.info(4, "IPPIP", 0, 0, 0, 1, vk.data(struct.pack("Q", commands))), fence)
        vk.check("vkWaitForFences", device, 1, vk.data(struct.pack("Q", fence)), 1, WAIT_NANOSECONDS)
    return bytearray(ctypes.string_at(host, len(image)))


def is_right(memory: bytearray, run: dict[str, Any]) -> bool:
    image, right = bytes.fromhex(run["buffer"]), True
    for each in run["expected"]:
        place = slice(each["offset"], each["offset"] + each["size"])
        data, memory[place] = memory[place], image[place]
        got = int.from_bytes(data, "little")
        is_nan = each["any_nan"] and math.isnan(struct.unpack({2: "e", 4: "f", 8: "d"}[len(data)], data)[0])
        if got != each["bits"] and not is_nan:
            print(f"{each['name']}: expected {each['text']} ({each['bits']:#x}), got {got:#x}")
            right = False
    if memory[run["operands_from"] :] != image[run["operands_from"] :]:
        print("memory outside the results has changed")
        right = False
    return right


def main() -> int:
    here = Path(__file__).parent
    run = json.loads((here / "dispatch.json").read_text())
    # A driver that the user chooses stands, and so does the system's if the recorded one is not on this machine.
    is_driver_chosen = not os.environ.keys().isdisjoint(DRIVER_VARIABLES)
    for variable, value in run["environment"].items():
        manifests = (value or "").split(os.pathsep)
        if variable in DRIVER_VARIABLES and value and (is_driver_chosen or not any(map(os.path.exists, manifests))):
            continue
        if value is None and variable not in os.environ:
            sys.exit(f"{variable}: set it to its value in the env of the variant")
        os.environ.setdefault(variable, value or "")
    command = ["spirv-as", "--target-env", "spv1.3", str(here / "shader.spvasm"), "-o", "-"]
    right = is_right(run_shader(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout, run), run)
    print("right" if right else "wrong")
    return int(not right)


if __name__ == "__main__":
    sys.exit(main())
