"""QBE's intermediate language, through the `qbe` program and the C compiler's assembler."""

from functools import partial
from pathlib import Path

from ...ir.dtypes import COMPLEX64, COMPLEX128, FLOAT16
from ...ir.nodes import Module
from ...ir.operations import NATIVE
from ...lowering.legalize import Target
from ...options import Options
from ...passes.loops.branchless import remove_branches
from ...passes.loops.rotate import rotate_loops
from ...passes.loops.strength import reduce_strength
from ...passes.loops.unroll import unroll_loops
from ...passes.pairs import return_pairs_in_memory
from ...toolchain import missing_tool, run_tool, tool_identity
from ..native.backend import NativeBackend
from ..native.passes import IDIOMS, LATE_HOIST, RECURSION_PASSES, SHORT_CORES, shared_loop_passes
from ..protocol import Pass
from .conversions import convert_through_bits
from .division import multiply_for_divisions
from .emitter import emit_il
from .workarounds import WORKAROUNDS, architecture_of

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
        return Target(frozenset(NATIVE))

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        """QBE does no loop optimization and has no conditional move, so these passes do that work for it."""
        branchless = partial(remove_branches, plain_machine=True, short_circuits=architecture_of(options) == "amd64")
        return (
            *RECURSION_PASSES,
            IDIOMS,
            SHORT_CORES,
            *shared_loop_passes(plain_machine=True),
            Pass("strength", reduce_strength, optional=True),
            Pass("branchless", branchless, optional=True),
            Pass("unroll", unroll_loops, optional=True),
            LATE_HOIST,
        )

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        return (
            Pass("reciprocals", multiply_for_divisions, optional=True),
            *[Pass("conversions", convert_through_bits, optional=True)] * (architecture_of(options) == "amd64"),
            Pass("rotate", rotate_loops, optional=True),
            Pass("pairs", return_pairs_in_memory),  # portable math holds a number to twice the precision as a pair
        )

    def emit_kernels(self, module: Module, options: Options) -> str:
        return emit_il(module)

    def compile_object(self, source: str, folder: Path, options: Options) -> str:
        run_tool(options.tools.qbe, [*qbe_flags(options), "-o", "kernels.s", source], folder)
        return "kernels.s"


BACKEND = QbeBackend()
