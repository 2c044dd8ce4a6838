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


def name_of_process(pid: int | None = None) -> str | None:
    """Returns a name that no other process will have, or None if it has ended. By default it is this process's."""
    try:
        process = psutil.Process(pid)
        # Process ids are used again. The time since boot does not move when the clock is set.
        name = f"{process.pid} {process.create_time() - psutil.boot_time():.2f} {platform.node()}"
        return None if process.status() == psutil.STATUS_ZOMBIE else name
    except (psutil.Error, OverflowError):
        return None


def is_running(owner: str) -> bool:
    """Whether process `owner` is alive here. One on another machine learns at its next write that it lost its run."""
    pid = owner.partition(" ")[0]
    return pid.isdecimal() and name_of_process(int(pid)) == owner
