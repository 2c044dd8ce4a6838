"""QBE's intermediate language, through the `qbe` program and the C compiler's assembler."""

from pathlib import Path

from ...ir.dtypes import COMPLEX64, COMPLEX128, FLOAT16
from ...ir.nodes import Module
from ...lowering.legalize import Target
from ...options import Options
from ...toolchain import missing_tool, run_tool, tool_identity
from ..native.backend import NativeBackend
from ..protocol import Pass
from .emitter import emit_il
from .passes import LATE_PASSES, TARGET, loop_passes
from .workarounds import WORKAROUNDS

_QBE_TARGETS = {"amd64": "amd64_sysv", "arm64": "arm64", "rv64": "rv64"}


def qbe_flags(options: Options) -> list[str]:
    return ["-t", _QBE_TARGETS[options.architecture]] if options.architecture else []


class QbeBackend(NativeBackend):
    name = "qbe"
    title = "QBE"
    source_ext = ".ssa"
    lacks = frozenset({FLOAT16, COMPLEX64, COMPLEX128})
    workarounds = WORKAROUNDS

    def missing(self, options: Options) -> str | None:
        return missing_tool(options.tools.qbe, "qbe", "QBE") or super().missing(options)

    def identity(self, options: Options) -> str:
        return tool_identity(options.tools.qbe) + super().identity(options)

    def target(self, options: Options) -> Target:
        return TARGET

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        return loop_passes(options)

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        return LATE_PASSES

    def emit_kernels(self, module: Module, options: Options) -> str:
        return emit_il(module)

    def compile_object(self, source: str, folder: Path, options: Options) -> str:
        run_tool(options.tools.qbe, [*qbe_flags(options), "-o", "kernels.s", source], folder)
        return "kernels.s"


BACKEND = QbeBackend()
