"""C, through `cc -O2`."""

from functools import partial
from pathlib import Path

from ...frontend.symbols import TRANSCENDENTAL
from ...ir.nodes import Module
from ...ir.operations import NATIVE, OPTIONAL
from ...lowering.legalize import Target
from ...options import Options
from ...passes.loops.branchless import remove_branches
from ...passes.loops.unguard import branch_for_index_guards
from ...passes.loops.unroll import unroll_integer_loops
from ...passes.loops.vectorize import version_for_vectors
from ...toolchain import run_tool
from ..native.backend import NativeBackend
from ..native.passes import IDIOMS, shared_loop_passes
from ..protocol import Pass
from .emitter import emit_c
from .vectors import narrow_vectors, vector_flags
from .workarounds import WORKAROUNDS

CFLAGS = (
    "-O2",
    "-fPIC",
    "-ffp-contract=off",  # or a multiply and an add fuse wherever the machine has the instruction
    "-fno-math-errno",  # so that sqrt is one instruction
    # A short loop then loses less to its count and jump, and to where it happens to lie.
    *("-funroll-loops", "--param", "max-unroll-times=2", "-falign-loops=32"),
    "-fno-schedule-insns2",  # it takes a tenth of gcc's time, and the CPU orders instructions for itself
    # Compilers fold these with their own arithmetic, and rewrite them into one another.
    *(f"-fno-builtin-{name}" for name in (*TRANSCENDENTAL, "powf", "fmod")),
)


def c_flags(options: Options) -> list[str]:
    """All the flags with which the kernels are compiled."""
    guards = [flag for workaround in WORKAROUNDS if workaround.is_on(options) for flag in workaround.cflags]
    return [*CFLAGS, *guards, *vector_flags(), *["-g"] * options.debug, *options.cflags]


class CBackend(NativeBackend):
    name = "c"
    title = "C"
    source_ext = ".c"
    lacks = frozenset()
    workarounds = WORKAROUNDS

    def target(self, options: Options) -> Target:
        return Target(frozenset({*OPTIONAL, *NATIVE}))

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        """The C compiler reduces strength and rotates loops for itself."""
        return (
            IDIOMS,
            *shared_loop_passes(plain_machine=False),
            Pass("vectorize", version_for_vectors, optional=True),
            Pass("branchless", partial(remove_branches, plain_machine=False), optional=True),
            Pass("unroll", unroll_integer_loops, optional=True),
        )

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        return (
            Pass("narrow", narrow_vectors, optional=True),
            Pass("cold-guards", branch_for_index_guards, optional=True),
        )

    def emit_kernels(self, module: Module, options: Options) -> str:
        return emit_c(module)

    def compile_object(self, source: str, folder: Path, options: Options) -> str:
        run_tool(options.tools.cc, [*c_flags(options), "-c", source, "-o", "kernels.o"], folder)
        return "kernels.o"


BACKEND = CBackend()
