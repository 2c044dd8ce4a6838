"""Where a run happens, and whether the process that began it is still there."""

from __future__ import annotations

import os
import platform
from importlib import metadata
from typing import Any

import psutil

from ..system import output_of


def this_machine() -> dict[str, Any]:
    return {
        "host": platform.node(),
        "system": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "python": platform.python_version(),
        "samebits": metadata.version("samebits"),
        "commit": output_of("git", "rev-parse", "HEAD"),  # of the checkout that the command was run in, if any
    }


def this_process() -> str:
    return _name_of(psutil.Process())


def is_running(owner: str) -> bool:
    """Whether process `owner` is alive here. One on another machine learns at its next write that it lost its run."""
    try:
        process = psutil.Process(int(owner.partition(" ")[0]))
        return process.status() != psutil.STATUS_ZOMBIE and _name_of(process) == owner
    except (psutil.Error, ValueError):
        return False


def _name_of(process: psutil.Process) -> str:
    # Process ids are used again. The time since boot does not move when the clock is set.
    return f"{process.pid} {process.create_time() - psutil.boot_time():.2f} {platform.node()}"
