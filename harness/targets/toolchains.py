"""The tools that a variant may choose, and whether a C compiler, a sanitizer and an emulator work together."""

from __future__ import annotations

import os
import platform
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ...compiler.errors import ToolFailed, ToolMissing
from ...compiler.options import Options
from ...compiler.toolchain import run_tool
from ..setup.drivers import DRIVER_VARIABLES
from .hosting.host import SANITIZER, Host, HostFailure
from .hosting.library import HOST_SOURCE, program_flags, sanitizers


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


@dataclass(frozen=True)
class Variant:
    """The changes that a variant makes to its backend's usual tools and options."""

    backend: str
    cc: tuple[str, ...] = ()
    qbe: tuple[str, ...] = ()
    emulator: tuple[str, ...] = ()
    cflags: tuple[str, ...] = ()
    architecture: str | None = None
    math: str | None = None
    device: str | None = None
    environment: tuple[tuple[str, str], ...] = ()
    no_workarounds: bool = False
    no_passes: bool = False
    soft_float: bool = False
    hidden_features: frozenset[str] = frozenset()

    def for_machine(self, architecture: str) -> Variant:
        """Returns it for an architecture, with a cross compiler and an emulator if that is not this machine's."""
        machine = ARCHITECTURES[architecture]
        if machine.is_native:
            return replace(self, architecture=architecture)
        emulator = next(filter(shutil.which, machine.emulators), machine.emulators[0])
        return replace(self, architecture=architecture, cc=(machine.cc,), emulator=(emulator,))

    def with_driver(self, manifest: Path) -> Variant:
        """Returns it with the variables that make the Vulkan loader take the driver of this manifest."""
        return self.with_environment((name, os.path.expanduser(manifest)) for name in DRIVER_VARIABLES)

    def with_environment(self, pairs: Iterable[tuple[str, str]]) -> Variant:
        return replace(self, environment=tuple((dict(self.environment) | dict(pairs)).items()))


# Entry 0 shifts too far, and entry 1 reads a guard.
_TRIAL_SOURCE = """\
#include <math.h>
#include <stdint.h>

void samebits_call(int64_t entry, char *memory, int64_t *words, void *returned) {
    *(int *)returned = entry ? memory[8] : 1 << words[0];
}
"""
_CAUGHT_BY = ("undefined", "address")


def problem_with_programs(options: Options) -> str | None:
    """Builds and runs a trial program. Says what failed, such as a missing C library or a silent sanitizer, or None."""
    with tempfile.TemporaryDirectory(prefix="samebits-") as name:
        folder = Path(name)
        (folder / "probe.c").write_text(_TRIAL_SOURCE)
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
