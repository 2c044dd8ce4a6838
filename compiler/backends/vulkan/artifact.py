"""What a build leaves: a folder with NAME.spv and NAME.ir for each export, and layout.json."""

import json
import tempfile
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from ...errors import CompileError, Diagnostic, ToolFailed, WrongArithmetic
from ...ir.exports import Export
from ...ir.nodes import Module, reachable, walk
from ...ir.printer import format_function
from ...ir.types import Type
from ...options import Options
from ...toolchain import run_tool
from .device.physical import DeviceInfo
from .emitter import Emitter
from .entries import main_name
from .groups.emitter import GroupEmitter
from .layout import FORMAT, ShaderLayout

LAYOUT_FILE = "layout.json"
_LARGEST_EMULATED = 100_000  # SwiftShader takes 10 seconds for this many, and over 4 GB for 160,000.


def emit_files(module: Module, device: DeviceInfo) -> dict[str, bytes]:
    files, layouts = {}, {}
    for export in module.exports:
        emitter = (GroupEmitter if export.workgroup else Emitter)(module.functions, export, device.features)
        files[f"{export.name}.spv"], layouts[export.name] = emitter.emit()
    require_features(device, {export: layouts[export.name] for export in module.exports})
    described = {"format": FORMAT, "shaders": {name: layout.to_json() for name, layout in layouts.items()}}
    return {**files, LAYOUT_FILE: json.dumps(described).encode()}


def require_features(device: DeviceInfo, layouts: Mapping[Export, ShaderLayout]) -> None:
    diagnostics = [
        Diagnostic.at(
            export.location, "PP902", f"`{export.name}` needs the Vulkan feature {feature}, which {device.name} lacks"
        )
        for export, layout in layouts.items()
        for feature in layout.features
        if feature not in device.features
    ]
    if diagnostics:
        raise CompileError(diagnostics)


def require_sound_floats(module: Module, device: DeviceInfo, unusable: frozenset[Type]) -> None:
    for export in module.exports if unusable else ():
        functions = reachable(module.functions, [main_name(export)]).values()
        used = {result.type for function in functions for op in walk(function.body) for result in op.results}
        if names := " and ".join(sorted(f"Float{type_.bits}" for type_ in used & unusable)):
            message = (
                f"`{export.name}` needs IEEE 754 addition and multiplication of {names}, which {device.name} lacks"
            )
            raise WrongArithmetic([Diagnostic.at(export.location, "PP902", message)])


def require_compact_emulation(module: Module, device: DeviceInfo) -> None:
    """A driver inlines every call, and emulation makes each float operation a call of hundreds of others."""
    sizes: dict[str, int] = {}
    for name, function in reachable(module.functions, list(module.functions)).items():
        sizes[name] = sum(sizes[op.attr] if op.name == "call" else 1 for op in walk(function.body))
    for export in module.exports:
        if sizes[main_name(export)] > _LARGEST_EMULATED:
            message = (
                f"emulation makes this over {_LARGEST_EMULATED:,} operations, which is the limit; "
                f"for {device.name}, split it into kernels with fewer math functions each"
            )
            raise CompileError([Diagnostic.at(export.location, "PP902", message)])


def write_validated(module: Module, files: Mapping[str, bytes], folder: Path, options: Options) -> None:
    for name, contents in files.items():
        (folder / name).write_bytes(contents)
    listing_of = cache(format_function)  # The exports share the runtime library's functions.
    for export in module.exports:
        listing = "\n".join(map(listing_of, reachable(module.functions, [main_name(export)]).values())).encode()
        (folder / f"{export.name}.ir").write_bytes(listing)
        try:
            run_tool(options.tools.spirv_val, ["--target-env", "vulkan1.2", f"{export.name}.spv"], folder)
        except ToolFailed as error:
            raise rejection(error.tool, error.output, export, files[f"{export.name}.spv"], listing, options) from None


def read_layouts(artifact: Path) -> dict[str, ShaderLayout]:
    described = json.loads((artifact / LAYOUT_FILE).read_bytes())
    if described["format"] != FORMAT:
        raise ValueError(
            f"{artifact} has format {described['format']}, and this version reads {FORMAT}: build it again"
        )
    return {name: ShaderLayout.from_json(layout) for name, layout in described["shaders"].items()}


def rejection(tool: str, output: str, export: Export, code: bytes, listing: bytes, options: Options) -> ToolFailed:
    """Saves a module that `tool` refused, with its IR, and gives the error that names both files."""
    try:
        if options.failure_folder:
            options.failure_folder.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="postc-vulkan-", dir=options.failure_folder))
        spirv, ir = folder / f"{export.name}.spv", folder / f"{export.name}.ir"
        spirv.write_bytes(code)
        ir.write_bytes(listing)
    except OSError as error:
        return ToolFailed(tool, f"{output}\nThe module of `{export.name}` could not be saved: {error}")
    return ToolFailed(tool, f"{output}\nThe module of `{export.name}` is saved as {spirv}, and its IR as {ir}")
