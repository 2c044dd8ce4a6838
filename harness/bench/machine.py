"""Where a run was made, and from what source."""

from __future__ import annotations

import contextlib
import os
import platform
from pathlib import Path

from ...reports.system import output_of

# A cloud's "AMD EPYC" is several processors, which the family and model tell apart.
_PROCESSOR_KEYS = ("model name", "cpu family", "model", "CPU implementer", "CPU part", "uarch")


def machine() -> dict[str, str]:
    """Describes this machine, to tell if runs are comparable. It omits the host's name, which each CI job changes."""
    return {
        "cpu": _processor(),
        "cores": f"{os.cpu_count()} cores",
        "system": f"{platform.system()} {platform.machine()}",
    }


def checkout() -> tuple[str, bool]:
    """Returns the commit, and whether it is dirty: of samebits, or if that is installed, of the working folder."""
    here = Path(__file__)
    is_tracked = output_of("git", "-C", str(here.parent), "ls-files", here.name)
    git = ("git", "--no-optional-locks", "-C", str(here.parents[2]) if is_tracked else ".")
    return output_of(*git, "rev-parse", "HEAD"), bool(output_of(*git, "status", "--porcelain", "--untracked-files=no"))


def _processor() -> str:
    found: dict[str, str] = {}
    with contextlib.suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            key, _, value = map(str.strip, line.partition(":"))
            if key in _PROCESSOR_KEYS:
                found.setdefault(key, value)
    name = found.pop("model name", "") or output_of("sysctl", "-n", "machdep.cpu.brand_string") or platform.processor()
    details = ", ".join(f"{key.removeprefix('cpu ')} {value}" for key, value in found.items())
    return f"{name} ({details})".strip() if details else name
