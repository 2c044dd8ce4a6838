"""The Vulkan backend, as the driver sees it."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import ToolMissing
from ...ir.exports import Export
from ...ir.nodes import Module
from ...ir.operations import OPTIONAL, WORKGROUP
from ...ir.types import F32, F64, U64
from ...jsonfiles import json_object
from ...library import Library
from ...lowering.legalize import Target
from ...options import Options
from ...passes.cse import share_subexpressions
from ...passes.dce import drop_dead_code
from ...passes.fold import fold
from ...passes.loops.unguard import drop_index_guards
from ...toolchain import missing_tool
from ..protocol import Backend, Pass
from .artifact import (
    LAYOUT_FILE,
    emit_files,
    read_layouts,
    rejection,
    require_compact_emulation,
    require_features,
    require_sound_floats,
    write_validated,
)
from .device.physical import DeviceInfo
from .entries import add_elements, add_mains
from .failures import propagate_failures
from .features import check_optional, lacking_types
from .glsl import guard_glsl
from .groups.convergence import keep_together
from .groups.expand import expand_group_operations
from .groups.kernel import DeviceKernel
from .kernels import DeviceFunction, DeviceUfunc
from .offsets import narrow_offsets
from .recursion import remove_recursion
from .session import all_devices, device_exactness, device_info, open_device
from .shader import Shader
from .spirv.writer import DEFAULT_WORKGROUP_SIZE
from .straight import split_straight_code
from .words import split_into_words
from .workarounds import WORKAROUNDS


class VulkanBackend(Backend):
    name = "vulkan"
    title = "Vulkan"
    source_ext = ".spv"
    artifact_ext = ".vulkan"
    math_modes = ("portable",)
    lacks = frozenset()
    workarounds = WORKAROUNDS

    def missing(self, options: Options) -> str | None:
        try:
            device_info(options)
        except ToolMissing as error:
            return str(error)
        return missing_tool(options.tools.spirv_val, "SPIRV-Tools' validator", "SPIRV_VAL")

    def identity(self, options: Options) -> str:
        device = device_info(options)
        return f"{device.name}; {device.driver}; Vulkan {device.api_version}"

    def target(self, options: Options) -> Target:
        flushes, inexact, _ = device_exactness(options)
        lacks = lacking_types(_usable_part(options).features)
        if F64 in lacks and F32 in flushes | inexact:
            lacks |= {F32}  # Its exact routines are made of operations on Float64.
        # FAbs and Trunc need not keep a zero's sign, a NaN or an infinity. Legalization does both on the bits.
        operations = frozenset({*OPTIONAL, *WORKGROUP}) - {"abs", "trunc"}
        return Target(operations, flushes - lacks, inexact - lacks, lacks)

    def early_passes(self, options: Options) -> tuple[Pass, ...]:
        return (Pass("entry-points", add_elements),)

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        expand = partial(expand_group_operations, features=_usable_part(options).features)
        # A second copy of a loop would cost the driver time, and lavapipe 22 would run the body of both.
        unguard = Pass("unguard", partial(drop_index_guards, splits_loops=False), optional=True)
        return unguard, Pass("converge", keep_together), Pass("expand-groups", expand)

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        lacks = self.target(options).lacks
        in_words = (
            Pass("split-words", split_into_words),
            Pass("word-fold", fold, optional=True),
            Pass("word-cse", share_subexpressions, optional=True),
            Pass("word-dce", drop_dead_code, optional=True),
        )
        return (
            Pass("guard-glsl", guard_glsl),
            Pass("narrow-offsets", narrow_offsets, optional=True),
            *(in_words if U64 in lacks else ()),
            Pass("remove-recursion", remove_recursion),
            Pass("propagate-failures", propagate_failures),
            Pass("split-straight-code", split_straight_code, optional=True),
            Pass("shader-main", add_mains),
        )

    def emit(self, module: Module, options: Options) -> dict[str, bytes]:
        device = _usable_part(options)
        if self.target(options).lacks:
            require_compact_emulation(module, device)
        files = emit_files(module, device)
        require_sound_floats(module, device, device_exactness(options).unusable)
        return files

    def build(self, module: Module, files: Mapping[str, bytes], folder: Path, options: Options) -> Path:
        artifact = folder / f"kernels{self.artifact_ext}"
        artifact.mkdir()
        write_validated(module, files, artifact, options)
        return artifact

    def built_files(self, folder: Path) -> list[Path]:
        described = json_object(folder / LAYOUT_FILE)
        if "format" not in described or not isinstance(shaders := described.get("shaders"), dict):
            return []
        listed = [file for file in folder.iterdir() if file.stem in shaders and file.suffix in (".spv", ".ir")]
        return [*listed, folder / LAYOUT_FILE]

    def open(self, artifact: Path, exports: Sequence[Export], options: Options) -> Library:
        device, layouts = device_info(options), read_layouts(artifact)
        require_features(device, {export: layouts[export.name] for export in exports})
        size = _workgroup_size(options, device)
        kernels = {}
        for export in exports:
            code, listing = ((artifact / f"{export.name}{suffix}").read_bytes() for suffix in (".spv", ".ir"))
            rejected = partial(
                rejection, "the Vulkan driver", export=export, code=code, listing=listing, options=options
            )
            shader = Shader(partial(open_device, options), code, layouts[export.name], size, rejected)
            kind = DeviceKernel if export.workgroup else DeviceUfunc if export.layout else DeviceFunction
            kernels[export.name] = kind(export, shader)

        def release() -> None:
            for kernel in kernels.values():
                kernel.shader.close()

        return Library({export.name: export for export in exports}, kernels, release)


def _usable_part(options: Options) -> DeviceInfo:
    """The device, without the features that the options hide."""
    check_optional(options.hidden_features)
    device = device_info(options)
    return replace(device, features=device.features.difference(options.hidden_features))


def _workgroup_size(options: Options, device: DeviceInfo) -> int:
    size = DEFAULT_WORKGROUP_SIZE if options.workgroup_size is None else options.workgroup_size
    if not 1 <= size <= device.max_workgroup_size:
        raise ValueError(
            f"the workgroup size must be from 1 to {device.max_workgroup_size} on {device.name}, not {size}"
        )
    return size


def device_report(options: Options) -> dict[str, Any]:
    """The chosen device, what its probe found, and the other devices, ready for JSON."""
    device, exactness = device_info(options), device_exactness(options)
    return {
        **asdict(device),
        "features": sorted(device.features),
        **{name: sorted(map(str, types)) for name, types in exactness._asdict().items()},
        "emulated": sorted(map(str, BACKEND.target(options).lacks)),
        "devices": [{key: getattr(each, key) for key in ("index", "name", "kind", "driver")} for each in all_devices()],
    }


BACKEND = VulkanBackend()
