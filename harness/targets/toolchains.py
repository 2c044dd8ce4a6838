"""Whether the tools of a variant are installed and work together."""

from __future__ import annotations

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
from .hosting.host import SANITIZER, Host, HostFailure
from .hosting.library import HOST_SOURCE, is_hosted, program_flags, sanitizers


class Architecture(NamedTuple):
    """A CPU architecture. `machine` is its name in tools' names, and `debian` in packages' names."""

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
# Entry 0 shifts too far, and entry 1 reads a guard.
_MISDEEDS = """\
#include <math.h>
#include <stdint.h>

void samebits_call(int64_t entry, char *memory, int64_t *words, void *returned) {
    *(int *)returned = entry ? memory[8] : 1 << words[0];
}
"""
_CAUGHT_BY = ("undefined", "address")


def toolchain_remedy(name: str, options: Options) -> str | None:
    """Says what the variant `name` lacks beyond its backend's usual tools, and how to get it. None if nothing."""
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
        return f"its tools fail on a trial program: {remedy}\n{problem}"
    return None


def problem_with_programs(options: Options) -> str | None:
    """Builds and runs a trial program. Says what failed, such as a missing C library or a silent sanitizer, or None."""
    with tempfile.TemporaryDirectory(prefix="samebits-") as name:
        folder = Path(name)
        (folder / "probe.c").write_text(_MISDEEDS)
        flags = ["-O0", *program_flags(options), *options.cflags]
        host = Host([*options.tools.emulator, str(folder / "probe")], folder / "log")
        try:
            run_tool(options.tools.cc, [*flags, str(HOST_SOURCE), "probe.c", "-o", "probe", "-lm"], folder)
            host.start()
            blind = [name for name in _CAUGHT_BY if name in sanitizers(options) and not _is_caught(host, name)]
        except (ToolFailed, ToolMissing) as error:
            return str(error)
        finally:
            host.stop()
    return f"with {options.tools.cc[0]}, -fsanitize={blind[0]} reports nothing" if blind else None


def _is_caught(host: Host, sanitizer: str) -> bool:
    try:
        host.call(_CAUGHT_BY.index(sanitizer), [99], [(0, 64)], bytes(64))
    except HostFailure as failure:
        return failure.trouble.culprit == SANITIZER
    return False
