"""What this machine's CPU can do."""

from functools import cache
from pathlib import Path


@cache
def cpu_features() -> frozenset[str]:
    """The flags that Linux lists for an x86 CPU, such as "avx2". Elsewhere there are none."""
    try:
        with Path("/proc/cpuinfo").open(encoding="ascii", errors="replace") as lines:
            return frozenset(next((line.split() for line in lines if line.startswith("flags")), []))
    except OSError:
        return frozenset()
