"""Where Vulkan drivers keep their manifests, and two drivers that have names because the loader misses them."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...compiler.options import tools_folder
from .packages import Need

DRIVER_VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")
MANIFEST_FOLDERS = tuple(Path(root, "vulkan/icd.d") for root in ("/usr/share", "/usr/local/share", "/etc"))
# Debian's and Arch's, Fedora's, and Google's own.
_BROWSER_FOLDERS = ("/usr/lib/chromium", "/usr/lib64/chromium-browser", "/opt/google/chrome")
_CONDA_PROGRAMS = ("micromamba", "mamba", "conda")


class Driver(NamedTuple):
    """`manifest` is where `samebits setup` would put it, if it is not installed."""

    manifest: Path
    need: Need


def named_manifests() -> list[Path]:
    """The manifests that this process's environment gives the loader."""
    return [Path(path) for name in DRIVER_VARIABLES for path in os.environ.get(name, "").split(os.pathsep) if path]


def _swiftshader() -> Driver:
    """The one that the loader would find, or else a browser's."""
    usual = [*named_manifests(), *(path for folder in MANIFEST_FOLDERS for path in sorted(folder.glob("*.json")))]
    browsers = [Path(folder, "vk_swiftshader_icd.json") for folder in _BROWSER_FOLDERS]
    manifest = next(filter(_is_of_swiftshader, [*usual, *browsers]), browsers[0]).absolute()
    packages = {"debian": "chromium", "fedora": "chromium", "arch": "chromium"}
    return Driver(manifest, Need("Chromium's SwiftShader", lambda _: manifest.exists(), packages))


def _is_of_swiftshader(manifest: Path) -> bool:
    with contextlib.suppress(OSError):
        return b"swiftshader" in manifest.read_bytes().lower()
    return False


def _conda_lavapipe() -> Driver:
    """That of the active conda environment, or else of one that is kept for it."""
    own = tools_folder().with_name("lavapipe-conda")
    prefixes = [*filter(None, [os.environ.get("CONDA_PREFIX")]), own]
    manifests = [Path(each, f"share/vulkan/icd.d/lvp_icd.{os.uname().machine}.json") for each in prefixes]
    manifest = next(filter(Path.exists, manifests), manifests[-1])
    program = next(filter(shutil.which, _CONDA_PROGRAMS), _CONDA_PROGRAMS[0])
    create = (program, "create", "--yes", "--prefix", str(own), "--override-channels", "--channel", "conda-forge")
    need = Need("conda-forge's lavapipe", lambda _: manifest.exists(), {}, installer=(*create, "mesa-lavapipe"))
    return Driver(manifest, need)


NAMED_DRIVERS: dict[str, Callable[[], Driver]] = {"swiftshader": _swiftshader, "lavapipe-conda": _conda_lavapipe}
