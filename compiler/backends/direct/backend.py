"""Our own machine code, in an ELF library that needs no compiler, assembler or linker."""

import platform
import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from ...ir.exports import Export
from ...ir.nodes import Function, Module
from ...library import Library
from ...lowering.legalize import Target, legalize
from ...options import Options
from ...passes.cse import share_subexpressions
from ...passes.loops.branchless import remove_branches
from ...passes.loops.rotate import part_loop_tests
from ...passes.loops.strength import reduce_strength
from ...passes.loops.unguard import branch_for_index_guards
from ...passes.loops.unroll import unroll_straight_loops
from ...passes.loops.vectorize import Vectorizer, version_for_vectors
from ...passes.membership import look_up_members
from ...passes.narrowing import narrow_integers
from ...passes.widen import widen_integers
from ...toolchain import missing_tool, run_tool, tool_identity
from ..native.cpu import cpu_features
from ..native.passes import EARLY_PASSES, IDIOMS, LATE_HOIST, RECURSION_PASSES, SHORT_CORES, shared_loop_passes
from ..protocol import ASSEMBLY, Backend, Pass
from .codegen import generate
from .dumps import STAGES, dump_function
from .elf import libc_release, write_library, write_listing
from .machine import Machine
from .vectors import MOST_LANES

LIBRARY_FILE, LISTING_FILE = "kernels.so", "kernels.s"
SSE2 = "amd64-sse2"  # the `architecture` of x86-64 with no AVX2, whatever this CPU has
_HOSTS = {"x86_64": "amd64", "aarch64": "arm64"}


def architecture_of(options: Options) -> str:
    """The machine to compile for. It is as `platform.machine()` spells it if there is no code generator for it."""
    host = _HOSTS.get(platform.machine(), platform.machine())
    architecture = options.architecture or host
    return SSE2 if architecture == host == "amd64" and "avx2" not in cpu_features() else architecture


def machine_for(options: Options) -> Machine:
    if architecture_of(options) == "arm64":
        from .arm64.machine import ARM64

        return ARM64
    from .x86.machine import x86_machine

    return x86_machine(has_avx2=architecture_of(options) != SSE2)


class DirectBackend(Backend):
    name = "direct"
    title = "direct"
    source_ext = artifact_ext = ".so"
    math_modes = ("libm", "portable")
    lacks = frozenset()
    workarounds = ()
    has_c_abi = cross_compiles = True
    inner_stages = (*STAGES, ASSEMBLY)

    def missing(self, options: Options) -> str | None:
        architecture = architecture_of(options)
        if architecture not in ("amd64", SSE2, "arm64"):
            return f"the direct backend is for amd64 and arm64, not {architecture}; use the C backend (--backend c)"
        if sys.platform != "linux" and not options.architecture:
            return "the direct backend writes libraries for Linux; use the C backend (--backend c)"
        return missing_tool(options.tools.cc, "a C compiler", "CC") if options.external_assembler else None

    def identity(self, options: Options) -> str:
        assembler = tool_identity(options.tools.cc) if options.external_assembler else ""
        return f"{architecture_of(options)} {libc_release()} {assembler}"

    def target(self, options: Options) -> Target:
        return Target(machine_for(options).operations)

    def early_passes(self, options: Options) -> tuple[Pass, ...]:
        return EARLY_PASSES

    def loop_passes(self, options: Options) -> tuple[Pass, ...]:
        def is_wanted(version: Function) -> bool:
            module = legalize(Module({version.name: version}), self.target(options), options.math or self.default_math)
            return machine_for(options).can_vectorize(narrow_integers(widen_integers(module)).functions[version.name])

        vectorize = partial(version_for_vectors, vectorizer=Vectorizer(is_wanted, MOST_LANES))
        # A nest of loops that has a vector version is jammed only for the iterations that the version does not take.
        *shared, jam = shared_loop_passes(plain_machine=True)
        return (
            *RECURSION_PASSES,
            IDIOMS,
            Pass("part-tests", part_loop_tests, optional=True),
            SHORT_CORES,
            *shared,
            Pass("vectorize", vectorize, optional=True),
            jam,
            Pass("strength", reduce_strength, optional=True),
            Pass("branchless", partial(remove_branches, plain_machine=False, has_select=True), optional=True),
            Pass("late-cse", share_subexpressions, optional=True),
            Pass("unroll", unroll_straight_loops, optional=True),
            LATE_HOIST,
        )

    def late_passes(self, options: Options) -> tuple[Pass, ...]:
        return (
            Pass("narrow", narrow_integers, optional=True),
            Pass("members", look_up_members, optional=True),
            Pass("cold-guards", branch_for_index_guards, optional=True),
        )

    def emit(self, module: Module, options: Options) -> dict[str, bytes]:
        if options.external_assembler:
            return {LISTING_FILE: self.dump(ASSEMBLY, module, options).encode()}
        machine = machine_for(options)
        items, interface = generate(module, machine, options)
        return {LIBRARY_FILE: write_library(items, machine.encoder, interface)}

    def dump(self, stage: str, module: Module, options: Options) -> str:
        machine, texts = machine_for(options), []
        if stage == ASSEMBLY:
            items, interface = generate(module, machine, options)
            return write_listing(items, machine.encoder, interface)
        generate(module, machine, options, lambda *both: texts.append(dump_function(stage, both[0], both[1], machine)))
        return "\n".join(texts)

    def build(self, module: Module, files: Mapping[str, bytes], folder: Path, options: Options) -> Path:
        for name, content in files.items():
            (folder / name).write_bytes(content)
        if options.external_assembler:
            run_tool(options.tools.cc, ["-shared", LISTING_FILE, "-o", LIBRARY_FILE, "-lm"], folder)
        return folder / LIBRARY_FILE

    def open(self, artifact: Path, exports: Sequence[Export], options: Options) -> Library:
        from ..native.loader import open_library  # needs NumPy, which building does not

        if (machine := machine_for(options).name) != _HOSTS.get(platform.machine()):
            raise ValueError(f"code for {machine} can be built here, but not loaded: this is {platform.machine()}")
        return open_library(artifact, exports, options.debug)


BACKEND = DirectBackend()
