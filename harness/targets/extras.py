"""What the backends, their variants, other compilers and our own tests need from the system."""

from __future__ import annotations

import re
import shutil
from importlib import metadata

from ...compiler.options import Options
from ..setup.packages import PYTHON_HEADERS, SYSTEMS, Need
from . import Target
from .backends import adapters
from .base import BaseTarget
from .foreign import FOREIGN_NAMES
from .hosting.library import sanitizers
from .postc import PostcTarget
from .toolchains import ARCHITECTURES, problem_with_programs

NEEDS = (*(need for adapter in adapters() for need in adapter.needs), PYTHON_HEADERS)
# One of each way of building and running. The others differ from these only in a tool, and clang is large.
TEST_TARGETS = ("c:tcc", "c:sanitize", "qbe:arm64")

_BROWSERS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
TEST_NEEDS = (
    Need(
        "Chromium",
        lambda _: any(map(shutil.which, _BROWSERS)),
        {"debian": "chromium fonts-dejavu-core", "fedora": "chromium", "arch": "chromium"},
        ("CHROMIUM",),
    ),
    Need.program("git", dict.fromkeys(SYSTEMS, "git")),
)


def needs_of(target: Target) -> list[Need]:
    if isinstance(target, PostcTarget):
        return [*_compiler(target.options), *_emulator(target.options), *target.adapter.variant_needs(target.options)]
    return list(target.system_needs) if isinstance(target, BaseTarget) else []


def requirements_of(target: Target) -> list[str]:
    """Returns the requirements of samebits' extra of the target's name that are not installed."""
    if target.name not in FOREIGN_NAMES:
        return []
    pairs = (line.partition(";")[::2] for line in metadata.requires("samebits") or ())
    extra = target.name.partition(":")[0]
    wanted = [text.strip() for text, marker in pairs if re.search(rf"""extra == ["']{extra}["']""", marker)]
    return [text for text in wanted if not any(metadata.distributions(name=re.split(r"[^\w.-]", text)[0]))]


def _compiler(options: Options) -> list[Need]:
    name = options.tools.cc[0]
    if "CC" not in options.tools.pinned:
        return []
    for machine in ARCHITECTURES.values():
        if name == machine.cc:
            gcc = f"gcc-{machine.machine.replace('_', '-')}-linux-gnu"
            packages = {"debian": f"{gcc} libc6-dev-{machine.debian}-cross", "arch": name}
            return [Need(name, lambda _: not problem_with_programs(options), packages)]
    if not (match := re.fullmatch(r"(gcc|clang|tcc)(-\d+)?", name)):
        return []
    needs = [Need.program(name, {"debian": name, "fedora": match[1], "arch": match[1]})]
    if match[1] == "clang" and sanitizers(options):
        packages = {"debian": f"libclang-rt{match[2] or ''}-dev", "fedora": "compiler-rt", "arch": "compiler-rt"}
        needs.append(Need(f"the sanitizers of {name}", lambda _: not problem_with_programs(options), packages))
    return needs


def _emulator(options: Options) -> list[Need]:
    name = next(iter(options.tools.emulator), "")
    is_qemu = any(name in machine.emulators for machine in ARCHITECTURES.values())
    return [Need.program(name, dict.fromkeys(("debian", "fedora", "arch"), "qemu-user"))] * is_qemu
