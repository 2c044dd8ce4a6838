"""The C backend: its variants, and the other C compilers that tell its emitter's faults from a compiler's."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ....compiler.backends.c.backend import c_flags
from ....compiler.ir.nodes import Module
from ....compiler.options import Options, Tools
from ....oracles.case import Result
from ...errors import BadInput
from ...interpreters.staging import Staged
from ...setup.packages import Need
from ..reproducers.native import Build, native_reproducer, run_line, tool_variable
from ..toolchains import ARCHITECTURES, Variant
from .adapter import Files, Rebuild, Tool
from .c_promises import false_promise
from .linked import LinkedAdapter, rebuild, system_tools

_COMPILER = re.compile(r"(?:gcc|clang)(?:-\d+)?(?=-|$)|tcc(?=-|$)")
# gcc leaves a float that does not fit its integer out of `undefined`.
_UNDEFINED = "-fsanitize=undefined,float-cast-overflow"
_UBSAN = (_UNDEFINED, "-fno-sanitize-recover=all")
_ASAN = ("-fsanitize=address",)
_FLAGS = {
    **{f"O{level}": (f"-O{level}",) for level in "0123sg"},
    "native": ("-march=native",),
    "ubsan": _UBSAN,
    "asan": _ASAN,
    "sanitize": _UBSAN + _ASAN,
}
# Code that is only right by luck must not count against a compiler, so undefined behaviour is made to trap.
_TRAPPING = ("-O0", _UNDEFINED, "-fsanitize-undefined-trap-on-error")


def _can_compile(tools: Tools) -> bool:
    # A compiler without the C library's headers is of no use.
    command = [*tools.cc, "-E", "-include", "math.h", "-x", "c", "-"]
    return bool(shutil.which(tools.cc[0])) and not subprocess.run(command, input=b"", capture_output=True).returncode


class CAdapter(LinkedAdapter):
    name = "c"
    language = "C"
    variant_keys = ("cc", "cflags", "architecture", "emulator")
    examples = ("c:gcc-O3-native", "c:clang-O3", "c:tcc", "c:ubsan", "c:asan")
    suggestion = "c:gcc"
    needs = (Need("a C compiler", _can_compile, {"debian": "gcc libc6-dev", "fedora": "gcc", "arch": "gcc"}, ("CC",)),)
    rivals = ("cpython", "numba")
    toolchain = "C compiler"
    rewrites_operations = True
    has_independent_toolchains = True

    def variant(self, spelling: str, folder: Path) -> Variant:
        if not spelling:
            return super().variant(spelling, folder)
        name = f"c:{spelling}"
        compiler = match[0] if (match := _COMPILER.match(spelling)) else ""
        parts = spelling[len(compiler) :].split("-")[bool(compiler) :]
        machines = [part for part in parts if part in ARCHITECTURES]
        flags = [part for part in parts if part not in machines]
        if not set(flags) <= set(_FLAGS) or len(machines) > 1:
            raise BadInput(
                f"there is no target named {name!r}. A variant of c is gcc, clang or tcc, then any of "
                f"{', '.join([*_FLAGS, *ARCHITECTURES])}, as in c:clang-O3-native; or one of [tool.samebits.variants]"
            )
        beyond_levels = [part for part in flags if not part.startswith("O")]
        # tcc takes these flags and does nothing with them, which would look like a clean result.
        if compiler == "tcc" and (beyond_levels or machines):
            raise BadInput(f"there is no target {name}: tcc does not have {(beyond_levels + machines)[0]}")
        if machines and not ARCHITECTURES[machines[0]].is_native and (beyond_levels or compiler not in ("", "gcc")):
            raise BadInput(
                f"there is no target {name}: for {machines[0]} there is only gcc, at any level of optimization"
            )
        cflags = tuple(flag for part in flags for flag in _FLAGS[part])
        variant = Variant(self.name, (compiler,) * bool(compiler), cflags=cflags)
        return variant.for_machine(machines[0]) if machines else variant

    def tools(self, tools: Tools) -> dict[str, Tool]:
        return {"cc": Tool(tools.cc)}

    def flaw_in(self, files: Files, module: Module, options: Options) -> str:
        return false_promise(files["kernels.c"].decode(), c_flags(replace(options, cflags=())), module)

    def rebuilds(self, options: Options) -> list[Rebuild]:
        tools = options.tools
        if tools.emulator:
            return [rebuild("the same compiler at -O0, with undefined behaviour trapped", options, tools, _TRAPPING)]
        found = {
            os.path.realpath(path): (name, path) for name in ("cc", "gcc", "clang") if (path := shutil.which(name))
        }
        rebuilds = [
            rebuild(f"{name} -O0, with undefined behaviour trapped", options, replace(tools, cc=(path,)), _TRAPPING)
            for name, path in found.values()
        ]
        # tcc stands in on machines without clang.
        if tcc := shutil.which("tcc"):
            rebuilds.append(rebuild("tcc", options, replace(tools, cc=(tcc,)), lax=True))
        return rebuilds

    def sanitized(self, options: Options) -> Options | None:
        if options.tools.emulator:
            return None
        return replace(options, tools=system_tools(options.tools), cflags=("-O0", *_ASAN))

    def reproducer(
        self, options: Options, files: Files, staged: Staged | None, expected: Sequence[Result]
    ) -> dict[str, str]:
        cc = tool_variable("CC", options)
        step = run_line(cc, *c_flags(options), "-c", "kernels.c", "-o", "kernels.o")
        build = Build("kernels.c", [step], "kernels.o", f"{cc} names the compiler.")
        return native_reproducer(options, build, files, staged, expected)


ADAPTER = CAdapter()
