"""The half of the backend protocol that is the same for C and QBE."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...ir.exports import Export
from ...ir.nodes import Module
from ...library import Library
from ...options import Options
from ...toolchain import missing_tool, run_tool, tool_identity
from ..protocol import Backend, Pass
from .passes import EARLY_PASSES
from .wrapper import emit_wrapper

WRAPPER_FILE = "wrapper.c"


class NativeBackend(Backend):
    artifact_ext = ".so"
    has_c_abi = True
    math_modes = ("libm", "portable")

    @abstractmethod
    def emit_kernels(self, module: Module, options: Options) -> str: ...

    @abstractmethod
    def compile_object(self, source: str, folder: Path, options: Options) -> str:
        """Compile the file `source` to one that the C compiler can link, and return its name."""

    def missing(self, options: Options) -> str | None:
        return missing_tool(options.tools.cc, "a C compiler", "CC")

    def identity(self, options: Options) -> str:
        return tool_identity(options.tools.cc)

    def early_passes(self, options: Options) -> tuple[Pass, ...]:
        return EARLY_PASSES

    def emit(self, module: Module, options: Options) -> dict[str, bytes]:
        return {
            f"kernels{self.source_ext}": self.emit_kernels(module, options).encode(),
            WRAPPER_FILE: emit_wrapper(module.exports, module.callable_exports, options.debug).encode(),
        }

    def build(self, module: Module, files: Mapping[str, bytes], folder: Path, options: Options) -> Path:
        return self.link(files, folder / "kernels.so", options, ["-fPIC", "-shared"])

    def link(self, files: Mapping[str, bytes], output: Path, options: Options, flags: Sequence[str]) -> Path:
        """Link `output` from the kernels and any other C file among `files`, and return its path."""
        folder = output.parent
        for name, content in files.items():
            (folder / name).write_bytes(content)
        kernels = f"kernels{self.source_ext}"
        inputs = [self.compile_object(kernels, folder, options), *(name for name in files if name != kernels)]
        # The wrappers only forward, and optimizing them would cost about as much as optimizing the kernels.
        run_tool(options.tools.cc, ["-O0", *flags, *options.cflags, *inputs, "-o", output.name, "-lm"], folder)
        return output

    def open(self, artifact: Path, exports: Sequence[Export], options: Options) -> Library:
        from .loader import open_library  # needs NumPy, which building does not

        return open_library(artifact, exports, options.debug)
