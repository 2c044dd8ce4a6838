"""What a compiler needs if it builds Python extensions from C++."""

from __future__ import annotations

import shutil
import sysconfig
from pathlib import Path

from ...setup.packages import Need

NEED = Need.program("g++", {"debian": "g++", "fedora": "gcc-c++", "arch": "gcc"})


def missing(user: str, compiler: str) -> str | None:
    """Returns what `user`, such as "Pythran", lacks and how to get it, or None."""
    if shutil.which(compiler) is None:
        return f"{user} needs the C++ compiler `{compiler}`: install it, or name another in CXX"
    if not Path(sysconfig.get_path("include"), "Python.h").exists():
        return f"{user} needs Python's headers: install them (on Debian, `python3-dev`)"
    return None
