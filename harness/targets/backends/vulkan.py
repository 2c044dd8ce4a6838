"""The Vulkan backend: its drivers and devices, the interpreter of its SPIR-V, and a reproducer for a driver."""

from __future__ import annotations

import json
import os
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ....compiler.backends.vulkan.artifact import LAYOUT_FILE
from ....compiler.backends.vulkan.backend import BACKEND, device_report
from ....compiler.backends.vulkan.binding import Arguments
from ....compiler.backends.vulkan.device.api import VulkanError, open_loader
from ....compiler.backends.vulkan.features import OPTIONAL_FEATURES, check_optional
from ....compiler.backends.vulkan.groups.kernel import ControlBlock
from ....compiler.backends.vulkan.intrinsics import LOCKS, RECORDS, specialization_values
from ....compiler.backends.vulkan.layout import TEXELS_CONSTANT, ShaderLayout, align
from ....compiler.backends.vulkan.session import device_info
from ....compiler.ir.nodes import Module
from ....compiler.launch import Launch
from ....compiler.options import Options, Tools, find_program, homebrew_folders
from ....oracles.case import Result
from ....reports.redaction import without_secrets
from ...errors import BadInput
from ...interpreters.group_spirv import GroupInterpreter
from ...interpreters.machine import BASE_ADDRESS, Machine, MathFunctions, NotUnderstood, Replay
from ...interpreters.replaying import read_control_block
from ...interpreters.spirv import SpirvInterpreter, disassemble
from ...interpreters.staging import Dispatch, Staged
from ...setup.drivers import DRIVER_VARIABLES, MANIFEST_FOLDERS, NAMED_DRIVERS
from ...setup.packages import SYSTEMS, Need
from ...setup.versions import tool_version
from ..reproducers import vulkan_runner
from ..reproducers.elements import elements
from ..toolchains import Variant
from .adapter import Adapter, Files, Tool

_DISPATCH_FORMAT = 1
_FEWEST_FEATURES = "emulated"
# The harness sets the first for its workers, and it changes how Mesa compiles a shader. The others choose the driver.
_COMPILING_VARIABLES = ("GALLIVM_PERF", *DRIVER_VARIABLES)


def _loader() -> str:
    """The name by which the Vulkan loader is found, which is a path if it is Homebrew's. Empty if there is none."""
    try:
        return open_loader()._name
    except VulkanError:
        return ""


def _has_driver(_: Tools) -> bool:
    folders = [*MANIFEST_FOLDERS]
    # Linux's own loader does not look in Homebrew's folders.
    if sys.platform == "darwin" or Path(_loader()).is_absolute():
        folders += [*homebrew_folders("share/vulkan/icd.d"), *homebrew_folders("etc/vulkan/icd.d")]
    return any(any(folder.glob("*.json")) for folder in folders)


_NEEDS = (
    Need(
        "the Vulkan loader",
        lambda _: bool(_loader()),
        {"debian": "libvulkan1", "fedora": "vulkan-loader", "arch": "vulkan-icd-loader", "macos": "vulkan-loader"},
    ),
    Need(
        "a Vulkan driver (lavapipe)",
        _has_driver,
        {"debian": "mesa-vulkan-drivers", "fedora": "mesa-vulkan-drivers", "arch": "vulkan-swrast", "macos": "mesa"},
        DRIVER_VARIABLES,
    ),
    Need(
        "SPIRV-Tools",
        lambda tools: bool(shutil.which(tools.spirv_val[0])),
        dict.fromkeys(SYSTEMS, "spirv-tools"),
        ("SPIRV_VAL",),
    ),
)


class VulkanAdapter(Adapter):
    name = "vulkan"
    language = "SPIR-V"
    selection_readers = (("vulkan", "selection"),)
    is_device = True
    variant_keys = ("device", "driver", "hide", "soft_float")
    examples = tuple(f"vulkan:{name}" for name in NAMED_DRIVERS)
    suggestion = "vulkan:lavapipe"
    needs = _NEEDS
    rivals = ("numba-vulkan",)
    toolchain = "Vulkan driver"
    has_validator = True

    def variant(self, spelling: str, folder: Path) -> Variant:
        if spelling.endswith(".json"):
            return Variant(self.name).with_driver(folder / spelling)
        if spelling.lower() in NAMED_DRIVERS:
            return Variant(self.name).with_driver(NAMED_DRIVERS[spelling.lower()]().manifest)
        if spelling == _FEWEST_FEATURES:
            return Variant(self.name, hidden_features=OPTIONAL_FEATURES)
        return Variant(self.name, device=spelling) if spelling else super().variant(spelling, folder)

    def tools(self, tools: Tools) -> dict[str, Tool]:
        others = {name: Tool((find_program(name) or name,)) for name in ("spirv-as", "spirv-dis")}
        return {"spirv-val": Tool(tools.spirv_val), **others}

    def versions(self, options: Options) -> dict[str, str]:
        return {"device": BACKEND.identity(options), "spirv-val": tool_version(options.tools.spirv_val)}

    def remedy(self, target: str, options: Options) -> str | None:
        try:
            check_optional(options.hidden_features)
        except ValueError as error:
            raise BadInput(f"{target}: {error}") from None
        absent = [path for path in _manifests(options) if not path.exists()]
        if absent and (needs := self.variant_needs(options)):
            return f"{needs[0].name} is not installed: run `samebits setup --targets {target}`"
        return f"the driver's manifest {absent[0]} does not exist" if absent else None

    def variant_needs(self, options: Options) -> list[Need]:
        drivers = [find() for find in NAMED_DRIVERS.values()]
        return [driver.need for driver in drivers if driver.manifest in _manifests(options)]

    def device(self, options: Options) -> Any:
        return device_info(options)

    def device_report(self, options: Options) -> dict[str, Any]:
        return device_report(options)

    def as_text(self, files: Files) -> str:
        modules = (code for name, code in files.items() if name.endswith(".spv"))
        return "\n".join(disassemble(code, "--no-header", "--no-indent", "--no-color") for code in modules)

    def interpret(self, files: Files, module: Module, staged: Staged, math: MathFunctions, steps: int) -> Replay:
        buffer, shift, dispatches, control, control_start = _shader_buffer(files, staged, BASE_ADDRESS)
        machine = Machine(buffer, math, steps)
        assembly = disassemble(files[f"{staged.export.name}.spv"], "--raw-id")
        if control and (launch := staged.launch):
            pointer = BASE_ADDRESS + control_start + control.offset
            constants = _constants(staged, launch)
            groups = GroupInterpreter(assembly, machine, constants, range(pointer + LOCKS, pointer + RECORDS))
            machine.memory[: len(dispatches[0].arguments)] = groups.arguments = dispatches[0].arguments
            groups.launch(launch)
            read_control_block(machine, staged, control, BASE_ADDRESS + control_start)
            return machine.result(shift)
        interpreter = SpirvInterpreter(assembly, machine)
        for dispatch in dispatches:
            machine.memory[: len(dispatch.arguments)] = interpreter.arguments = dispatch.arguments
            for interpreter.invocation in range(dispatch.invocations):
                interpreter.run()
        return machine.result(shift)

    def reproducer(
        self, options: Options, files: Files, staged: Staged | None, expected: Sequence[Result]
    ) -> dict[str, str]:
        """Returns SPIR-V assembly, one buffer as data, and a runner that needs only Python."""
        if not (staged and expected):
            return {}
        try:
            assembly = disassemble(files[f"{staged.export.name}.spv"])
        except NotUnderstood:
            return {}
        buffer, shift, dispatches, _, _ = _shader_buffer(files, staged, 0, can_print=False)
        variables = {name: os.environ[name] for name in _COMPILING_VARIABLES if name in os.environ}
        arrays = elements(staged.results, expected[: len(staged.results)])
        checks = [each._replace(offset=each.offset + shift)._asdict() for each in arrays]
        run = {
            "format": _DISPATCH_FORMAT,
            "device": device_info(options).name,
            "environment": without_secrets((variables | dict(options.tools.environment)).items()),
            "buffer": buffer.hex(),
            "operands_from": shift,
            "dispatches": [{"invocations": count, "arguments": arguments.hex()} for count, arguments in dispatches],
            "expected": checks,
        }
        if staged.launch:
            run |= {"groups": staged.launch.groups, "constants": _constants(staged, staged.launch)}
        return {
            "reproduce.py": Path(vulkan_runner.__file__).read_text(encoding="utf-8"),
            "shader.spvasm": assembly,
            "dispatch.json": json.dumps(run, indent=1) + "\n",
        }


def _manifests(options: Options) -> list[Path]:
    """Those that a variant gives the loader."""
    paths = dict(options.tools.environment).get(DRIVER_VARIABLES[0], "").split(os.pathsep)
    return [Path(path) for path in paths if path]


def _constants(staged: Staged, launch: Launch) -> dict[int, int]:
    """The specialization constants that the backend would give a launch on this input."""
    image, export = bytearray(staged.image), staged.export
    arrays = {
        each.name: operand.view([image]) for each, operand in zip(export.parameters, staged.operands, strict=True)
    }
    reads_texels = Arguments(export, (), arrays).are_apart()
    return specialization_values(launch.size, launch.subgroup_size) | {TEXELS_CONSTANT: int(reads_texels)}


class _ShaderBuffer(NamedTuple):
    contents: bytes
    shift: int  # the offset of the input
    dispatches: list[Dispatch]
    control: ControlBlock | None  # of a workgroup kernel
    status: int  # the offset of the status words, or of the control block


def _shader_buffer(files: Files, staged: Staged, base: int, can_print: bool = True) -> _ShaderBuffer:
    """Returns a shader's whole buffer for the address `base`. Without `can_print`, a `print` leaves no record."""
    layout = ShaderLayout.from_json(json.loads(files[LAYOUT_FILE])["shaders"][staged.export.name])
    control = staged.export.workgroup and ControlBlock(staged.export.workgroup, layout.failures, can_print)
    status = align(layout.tables_offset + len(layout.tables))
    scratch = status + align(control.words.nbytes if control else 4 * staged.most_invocations)
    shift = scratch + align(staged.most_invocations * layout.scratch_bytes)
    head = (bytes(layout.tables_offset) + layout.tables).ljust(status, b"\0") + (
        control.words.tobytes() if control else b""
    )
    buffer = head.ljust(shift, b"\0") + staged.image
    pointer = status + (control.offset if control else 0)
    dispatches = staged.shader_arguments(base, pointer, scratch, len(buffer) - 8, shift)
    return _ShaderBuffer(buffer, shift, dispatches, control, status)


ADAPTER = VulkanAdapter()
