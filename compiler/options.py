"""Frozen configuration. The environment is read here, once, by whoever is at the edge."""

import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

MATH_MODES = ("libm", "portable")
ALL = "all"  # stands for every name in `workarounds_off` and `passes_off`


def tools_folder() -> Path:
    """Where `samebits setup` unpacks a tool that the system does not package."""
    return platformdirs.user_data_path("samebits") / "bin"


def homebrew_folders(name: str, environment: Mapping[str, str] = os.environ) -> list[Path]:
    """The folder `name`, such as "bin", wherever Homebrew has one. It is often not on the system's search paths."""
    prefixes = [environment.get("HOMEBREW_PREFIX"), "/opt/homebrew", "/home/linuxbrew/.linuxbrew"]
    prefixes += ["/usr/local"] * (sys.platform == "darwin")
    return [Path(prefix, name) for prefix in prefixes if prefix and os.path.isdir(Path(prefix, name))]


def find_program(name: str, environment: Mapping[str, str] = os.environ) -> str | None:
    """Looks on PATH, in `tools_folder()` and in Homebrew's folders."""
    folders = [environment.get("PATH", os.defpath), tools_folder(), *homebrew_folders("bin", environment)]
    return shutil.which(name, path=os.pathsep.join(map(str, folders)))


@dataclass(frozen=True)
class Tools:
    """The command that starts each outside tool."""

    cc: tuple[str, ...] = ("cc",)
    qbe: tuple[str, ...] = ("qbe",)
    spirv_val: tuple[str, ...] = ("spirv-val",)
    emulator: tuple[str, ...] = ()  # runs what `cc` links, if this machine cannot
    environment: tuple[tuple[str, str], ...] = ()  # variables that whoever runs the tools must set
    pinned: frozenset[str] = frozenset()  # which of CC and QBE have been overruled

    @classmethod
    def from_environment(cls, environment: Mapping[str, str] = os.environ) -> "Tools":
        def find(variable: str, *defaults: str) -> tuple[str, ...]:
            if given := environment.get(variable, "").strip():
                program, *arguments = _split_command(given)
                found = find_program(program, environment)
                return (os.path.abspath(found) if found else program, *arguments)
            return (next(filter(None, (find_program(name, environment) for name in defaults)), defaults[0]),)

        return cls(find("CC", "cc", "gcc", "clang"), find("QBE", "qbe"), find("SPIRV_VAL", "spirv-val"))


def _split_command(text: str) -> list[str]:
    """`CC="gcc -m64"` is a command with a flag, but a path with a space in it is one word."""
    if os.path.exists(text):
        return [text]
    try:
        return shlex.split(text) or [text]
    except ValueError:
        return [text]


@dataclass(frozen=True)
class Options:
    backend: str = "c"
    math: str | None = None  # None: the backend's default
    debug: bool = False
    workarounds_off: frozenset[str] = frozenset()
    passes_off: frozenset[str] = frozenset()
    verify: bool = False  # verify the IR after every pass, and not only after the last
    check_allocation: bool = False  # direct: prove each function's register allocation, as `verify` does too
    external_assembler: bool = False  # direct: have the C compiler assemble and link, in place of our own encoder
    soft_float: bool = False  # use the exact software routines even on hardware that is exact
    device: str | None = None  # Vulkan: an index, or part of a name
    hidden_features: frozenset[str] = frozenset()  # Vulkan: compile as if the device lacked these
    workgroup_size: int | None = None  # Vulkan
    architecture: str | None = None  # "amd64", "arm64" or "rv64"; None is this machine's
    cflags: tuple[str, ...] = ()  # passed to the C compiler after our own
    tools: Tools = field(default_factory=Tools.from_environment)
    failure_folder: Path | None = None  # where a module that an outside tool rejects is saved

    def __post_init__(self) -> None:
        if self.math is not None and self.math not in MATH_MODES:
            raise ValueError(f"unknown math mode {self.math!r}: choose {' or '.join(MATH_MODES)}")
