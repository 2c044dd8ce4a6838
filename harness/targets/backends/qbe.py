"""The QBE backend: its variants, the interpreter of its IL, and a reproducer for `qbe`."""

from __future__ import annotations

import hashlib
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from ....compiler.backends.native.entries import loop_entry
from ....compiler.backends.native.spelling import mangle
from ....compiler.backends.qbe.backend import qbe_flags
from ....compiler.ir.nodes import Module
from ....compiler.options import Options, Tools
from ....oracles.case import Result
from ....reports.system import output_of
from ...interpreters.machine import Machine, MathFunctions, Replay
from ...interpreters.qbe import QbeInterpreter
from ...interpreters.replaying import call_function, call_loop
from ...interpreters.staging import Staged
from ...setup.packages import QBE
from ..reproducers.native import Build, default_line, native_reproducer, run_line, tool_variable
from ..toolchains import ARCHITECTURES, Variant
from . import c
from .adapter import Adapter, Files, Rebuild, Tool
from .linked import LinkedAdapter, rebuild, system_tools

_FIND_QBE = 'QBE=${QBE:-$(command -v qbe || echo "${XDG_DATA_HOME:-$HOME/.local/share}/samebits/bin/qbe")}'


class QbeAdapter(LinkedAdapter):
    name = "qbe"
    language = "IL"
    variant_keys = ("qbe", "cc", "architecture", "emulator")
    examples = ("qbe:arm64", "qbe:rv64")
    suggestion = ", ".join(f"qbe:{each}" for each in ARCHITECTURES)
    needs = (QBE,)
    rivals = ("cpython",)
    toolchain = "qbe"

    def variant(self, spelling: str, folder: Path) -> Variant:
        if spelling in ARCHITECTURES:
            return Variant(self.name).for_machine(spelling)
        return super().variant(spelling, folder)

    def tools(self, tools: Tools) -> dict[str, Tool]:
        return {"qbe": Tool(tools.qbe, _version)}

    def versions(self, options: Options) -> dict[str, str]:
        return super().versions(options) | {"qbe": _version(options.tools.qbe)}

    def interpret(self, files: Files, module: Module, staged: Staged, math: MathFunctions, steps: int) -> Replay:
        machine, export = Machine(staged.image, math, steps, staged.guards), staged.export.as_function
        interpreter = QbeInterpreter(files["kernels.ssa"].decode(), machine)
        if export.layout:
            call_loop(machine, staged, partial(interpreter.call, mangle(loop_entry(export))))
        else:
            call_function(machine, staged, partial(interpreter.call, mangle(export.core)), module, export.core)
        return machine.result()

    def rebuilds(self, options: Options) -> list[Rebuild]:
        plain = system_tools(options.tools)
        is_other = plain != options.tools and shutil.which(plain.qbe[0]) and shutil.which(plain.cc[0])
        return [rebuild("the system's own qbe and cc", options, plain)] if is_other else []

    def relinked(self, options: Options) -> tuple[Adapter, Options] | None:
        tools = replace(options.tools, cc=system_tools(options.tools).cc)
        is_other = tools != options.tools and shutil.which(tools.cc[0])
        return (c.ADAPTER, replace(options, tools=tools)) if is_other else None

    def reproducer(
        self, options: Options, files: Files, staged: Staged | None, expected: Sequence[Result]
    ) -> dict[str, str]:
        cc, qbe = tool_variable("CC", options), tool_variable("QBE", options)
        steps = [
            default_line(qbe, options.tools.qbe) if "QBE" in options.tools.pinned else _FIND_QBE,
            run_line(qbe, *qbe_flags(options), "-o", "kernels.s", "kernels.ssa"),
        ]
        build = Build("kernels.ssa", steps, "kernels.s", f"{qbe} and {cc} name the tools.")
        return native_reproducer(options, build, files, staged, expected)


def _version(command: Sequence[str]) -> str:
    """qbe cannot report its version, so this is that of its Debian package, or else a digest of the program."""
    path = shutil.which(command[0])
    if path is None:
        return shlex.join(command)
    if output_of("dpkg-query", "--search", path).startswith("qbe:"):
        return "qbe " + output_of("dpkg-query", "--show", "--showformat=${Version}", "qbe")
    note = Path(path + ".version")
    if note.is_file():
        return "qbe " + note.read_text().strip()
    return f"{shlex.join(command)} (sha256 {hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]})"


ADAPTER = QbeAdapter()
