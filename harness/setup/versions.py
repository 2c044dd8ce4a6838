"""The versions of what is installed."""

from __future__ import annotations

import platform
import shlex
from collections.abc import Sequence
from importlib import metadata

from ...reports.system import output_of


def host_versions() -> dict[str, str]:
    return {
        "samebits": metadata.version("samebits"),
        "python": platform.python_version(),
        "numpy": metadata.version("numpy"),
        "system": f"{platform.system()} {platform.machine()} {' '.join(platform.libc_ver())}".strip(),
    }


def tool_version(command: Sequence[str]) -> str:
    printed = output_of(*command, "--version") or output_of(*command, "-v")
    return printed.partition("\n")[0] or shlex.join(command)
