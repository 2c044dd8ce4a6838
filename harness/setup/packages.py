"""A tool that is needed from the system, and the commands that would install it. Nothing here changes anything."""

from __future__ import annotations

import platform
import shutil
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
# A derivative has version numbers of its own, but names the release that it is built on.
_CODENAMES_WITHOUT_QBE = ("buster", "bullseye", "bookworm", "focal", "jammy")
SYSTEMS = tuple(_INSTALLERS)


@dataclass(frozen=True, slots=True)
class Need:
    """A tool and its packages by system. Setting one of `variables` chooses the tool, so that none is installed.

    A tool that no system packages has an `installer`: a command that needs no root.
    """

    name: str
    is_present: Callable[[Tools], bool]
    packages: Mapping[str, str]
    variables: tuple[str, ...] = ()
    installer: tuple[str, ...] = ()

    @staticmethod
    def program(name: str, packages: Mapping[str, str]) -> Need:
        return Need(name, lambda _: bool(shutil.which(name)), packages)


def _has_python_headers(_: Tools) -> bool:
    # The system's packages hold headers only for the system's Python.
    return sys.base_prefix != "/usr" or Path(sysconfig.get_path("include"), "Python.h").exists()


QBE = Need("qbe", lambda tools: bool(shutil.which(tools.qbe[0])), dict.fromkeys(SYSTEMS, "qbe"), ("QBE",))
PYTHON_HEADERS = Need("Python's headers", _has_python_headers, {"debian": "python3-dev", "fedora": "python3-devel"})


@dataclass(frozen=True, slots=True)
class Plan:
    """How to install `needs`. `commands` need root, and install `packages`. Only an `automatic` plan is run."""

    needs: tuple[Need, ...]
    commands: tuple[tuple[str, ...], ...] = ()
    unpacks_qbe: bool = False
    automatic: bool = False
    packages: tuple[str, ...] = ()


def missing_needs(environment: Mapping[str, str], needs: Sequence[Need]) -> tuple[Need, ...]:
    tools = Tools.from_environment(environment)
    return tuple(need for need in needs if not any(map(environment.get, need.variables)) and not need.is_present(tools))


def os_release() -> dict[str, str]:
    try:
        return platform.freedesktop_os_release()
    except OSError:
        return {"ID": "macos" if sys.platform == "darwin" else sys.platform}


def apt_install(*packages: str) -> tuple[str, ...]:
    return (*_INSTALLERS["debian"], *packages)


def plan_for(needs: Sequence[Need], release: Mapping[str, str]) -> Plan:
    likenesses = [release.get("ID", ""), *release.get("ID_LIKE", "").split()]
    likenesses += ["debian"] * ("ubuntu" in likenesses)
    family = next((name for name in likenesses if name in _INSTALLERS), None)
    if family is None:
        return Plan(tuple(needs))
    version = release.get("VERSION_ID", "")
    is_old_debian = release.get("ID") == "debian" and version.isdigit() and int(version) < _FIRST_DEBIAN_WITH_QBE
    codenames = {release.get(f"{prefix}_CODENAME") for prefix in ("VERSION", "DEBIAN", "UBUNTU")}
    unpacks_qbe = QBE in needs and (is_old_debian or not codenames.isdisjoint(_CODENAMES_WITHOUT_QBE))
    from_packages = [need for need in needs if not (unpacks_qbe and need is QBE)]
    packages = dict.fromkeys(name for need in from_packages for name in need.packages.get(family, "").split())
    commands = [("apt-get", "update")] if family == "debian" else []
    commands = [*commands, (*_INSTALLERS[family], *packages)] if packages else []
    return Plan(tuple(needs), tuple(commands), unpacks_qbe, family == "debian", tuple(packages))
