"""Whether the tools of a variant are installed and work together."""

from __future__ import annotations

import contextlib
import os
import platform
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

from ...compiler.errors import ToolFailed, ToolMissing
from ...compiler.options import Options
from ...compiler.toolchain import run_tool
from ..hosting.host import Host
from ..hosting.library import HOST_SOURCE, is_hosted, program_flags


class Architecture(NamedTuple):
    """`machine` is its name in tools' names, and `debian` in packages' names."""

    machine: str
    debian: str

    @property
    def cc(self) -> str:
        return f"{self.machine}-linux-gnu-gcc"

    @property
    def emulators(self) -> tuple[str, ...]:
        return f"qemu-{self.machine}", f"qemu-{self.machine}-static"

    @property
    def is_native(self) -> bool:
        return platform.machine() == self.machine


ARCHITECTURES = {
    "amd64": Architecture("x86_64", "amd64"),
    "arm64": Architecture("aarch64", "arm64"),
    "rv64": Architecture("riscv64", "riscv64"),
}
DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
_NO_KERNELS = "#include <math.h>\n#include <stdint.h>\nvoid samebits_call(int64_t e, char *m, int64_t *w, void *r) {}\n"


def toolchain_remedy(name: str, options: Options) -> str | None:
    """What the target `name` lacks beyond its backend's usual tools."""
    tools = options.tools
    driver = dict(tools.environment).get(DRIVER_VARIABLES[0], "")
    if options.backend == "vulkan":
        absent = [path for path in driver.split(os.pathsep) if path and not os.path.exists(path)]
        return f"the driver's manifest {absent[0]} does not exist" if absent else None
    commands = [tools.cc] * ("CC" in tools.pinned) + [tools.qbe] * ("QBE" in tools.pinned) + [tools.emulator]
    absent = [command[0] for command in commands if command and not shutil.which(command[0])]
    if own := [program for program in absent if os.sep in program]:
        return f"{own[0]} does not exist, or cannot be run"
    remedy = f"run `samebits setup --targets {shlex.quote(name)}`"
    if absent:
        return f"{' and '.join(absent)} {'was' if len(absent) == 1 else 'were'} not found: {remedy}"
    if is_hosted(options) and shutil.which(tools.cc[0]) and (problem := problem_with_programs(options)):
        return f"its tools cannot build and run an empty program: {remedy}\n{problem}"
    return None


def problem_with_programs(options: Options) -> str | None:
    """A cross compiler may lack its C library, and clang its sanitizers' runtimes."""
    with tempfile.TemporaryDirectory(prefix="samebits-") as name:
        folder = Path(name)
        (folder / "none.c").write_text(_NO_KERNELS)
        arguments = ["-O0", *program_flags(options), *options.cflags, str(HOST_SOURCE), "none.c", "-o", "none", "-lm"]
        host = Host([*options.tools.emulator, str(folder / "none")], folder / "log")
        with contextlib.ExitStack() as stack:
            stack.callback(host.stop)
            try:
                run_tool(options.tools.cc, arguments, folder)
                host.start()
            except (ToolFailed, ToolMissing) as error:
                return str(error)
    return None
