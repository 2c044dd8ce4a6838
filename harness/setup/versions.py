"""What is installed. Asking a Vulkan driver loads it, so that is done in a worker."""

from __future__ import annotations

import hashlib
import platform
import shlex
import shutil
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from ...compiler.backends import get_backend
from ...compiler.options import Options
from ...reports.system import output_of


def host_versions() -> dict[str, str]:
    return {
        "samebits": metadata.version("samebits"),
        "python": platform.python_version(),
        "numpy": metadata.version("numpy"),
        "system": f"{platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}".strip(),
    }


def backend_versions(options: Options) -> dict[str, str]:
    tools = options.tools
    if options.backend == "vulkan":
        return {"device": get_backend("vulkan").identity(options), "spirv-val": tool_version(tools.spirv_val)}
    versions = {"cc": tool_version(tools.cc)} | ({"emulator": tool_version(tools.emulator)} if tools.emulator else {})
    versions |= {"flags": shlex.join(options.cflags)} if options.cflags else {}
    return versions | {"qbe": qbe_version(tools.qbe)} if options.backend == "qbe" else versions


def device_report(options: Options) -> dict[str, Any]:
    from ...compiler.backends.vulkan import backend

    return backend.device_report(options)


def tool_version(command: Sequence[str]) -> str:
    return _first_line([*command, "--version"]) or _first_line([*command, "-v"]) or shlex.join(command)


def qbe_version(command: Sequence[str]) -> str:
    """qbe cannot report its version, so this is that of its Debian package, or else a digest of the program."""
    path = shutil.which(command[0])
    if path is None:
        return shlex.join(command)
    if _first_line(["dpkg-query", "--search", path]).startswith("qbe:"):
        return "qbe " + _first_line(["dpkg-query", "--show", "--showformat=${Version}", "qbe"])
    note = Path(path + ".version")
    if note.is_file():
        return "qbe " + note.read_text().strip()
    return f"{shlex.join(command)} (sha256 {hashlib.sha256(Path(path).read_bytes()).hexdigest()[:12]})"


def _first_line(command: Sequence[str]) -> str:
    return output_of(*command).partition("\n")[0]
