"""What the backends need from the system, and the commands that would install it. Nothing here changes anything."""

from __future__ import annotations

import ctypes.util
import platform
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...compiler.options import Tools

_INSTALLERS = {
    "debian": ("apt-get", "install", "--yes", "--no-install-recommends"),
    "fedora": ("dnf", "install"),
    "arch": ("pacman", "-S"),
    "macos": ("brew", "install"),
}
_FIRST_DEBIAN_WITH_QBE = 13
_DRIVER_FOLDERS = ("/usr/share/vulkan/icd.d", "/usr/local/share/vulkan/icd.d", "/etc/vulkan/icd.d")


@dataclass(frozen=True, slots=True)
class Need:
    """One who sets any of the `variables` has chosen the tool, and installing another would not help."""

    name: str
    is_present: Callable[[Tools], bool]
    packages: Mapping[str, str]
    variables: tuple[str, ...] = ()


def _can_compile(tools: Tools) -> bool:
    # A compiler without the C library's headers is of no use.
    command = [*tools.cc, "-E", "-include", "math.h", "-x", "c", "-"]
    return bool(shutil.which(tools.cc[0])) and not subprocess.run(command, input=b"", capture_output=True).returncode


def _has_python_headers(_: Tools) -> bool:
    # The system's packages hold headers only for the system's Python.
    return sys.base_prefix != "/usr" or Path(sysconfig.get_path("include"), "Python.h").exists()


QBE = Need("qbe", lambda tools: bool(shutil.which(tools.qbe[0])), dict.fromkeys(_INSTALLERS, "qbe"), ("QBE",))
NEEDS = (
    Need("a C compiler", _can_compile, {"debian": "gcc libc6-dev", "fedora": "gcc", "arch": "gcc"}, ("CC",)),
    QBE,
    Need(
        "the Vulkan loader",
        lambda _: ctypes.util.find_library("vulkan") is not None,
        {"debian": "libvulkan1", "fedora": "vulkan-loader", "arch": "vulkan-icd-loader", "macos": "vulkan-loader"},
    ),
    Need(
        "a Vulkan driver (lavapipe)",
        lambda _: any(any(Path(folder).glob("*.json")) for folder in _DRIVER_FOLDERS),
        {"debian": "mesa-vulkan-drivers", "fedora": "mesa-vulkan-drivers", "arch": "vulkan-swrast", "macos": "mesa"},
        ("VK_ICD_FILENAMES", "VK_DRIVER_FILES"),
    ),
    Need(
        "SPIRV-Tools",
        lambda tools: bool(shutil.which(tools.spirv_val[0])),
        dict.fromkeys(_INSTALLERS, "spirv-tools"),
        ("SPIRV_VAL",),
    ),
    Need("Python's headers", _has_python_headers, {"debian": "python3-dev", "fedora": "python3-devel"}),
)


@dataclass(frozen=True, slots=True)
class Plan:
    """`commands` need root. Only an `automatic` plan is carried out for the user."""

    needs: tuple[Need, ...]
    commands: tuple[tuple[str, ...], ...] = ()
    unpacks_qbe: bool = False
    automatic: bool = False


def missing_needs(environment: Mapping[str, str], needs: Sequence[Need] = NEEDS) -> tuple[Need, ...]:
    tools = Tools.from_environment(environment)
    return tuple(need for need in needs if not any(map(environment.get, need.variables)) and not need.is_present(tools))


def os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {"ID": "macos" if sys.platform == "darwin" else sys.platform}


def plan_for(needs: Sequence[Need], release: Mapping[str, str]) -> Plan:
    likenesses = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    family = next((name for name in likenesses if name in _INSTALLERS), None)
    if family is None:
        return Plan(tuple(needs))
    version = release.get("VERSION_ID", "")
    is_old_debian = release.get("ID") == "debian" and version.isdigit() and int(version) < _FIRST_DEBIAN_WITH_QBE
    unpacks_qbe = is_old_debian and QBE in needs
    from_packages = [need for need in needs if not (unpacks_qbe and need is QBE)]
    packages = dict.fromkeys(name for need in from_packages for name in need.packages.get(family, "").split())
    commands = [("apt-get", "update")] if family == "debian" else []
    commands = [*commands, (*_INSTALLERS[family], *packages)] if packages else []
    return Plan(tuple(needs), tuple(commands), unpacks_qbe, automatic=family == "debian")
