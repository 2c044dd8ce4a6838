"""Finds the file of a module without importing anything."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path

PACKAGE_ENTRIES = ("__post__.py", "__init__.py")
_IMPORTS_POST = re.compile(rb"^(?:\xef\xbb\xbf)?(?:from|import)[ \t]+(?:postyp|postpyc)\b", re.MULTILINE)


def entry_files(location: Path) -> list[Path]:
    """The files through which a module or package can be entered, the preferred first."""
    candidates = [location / name for name in PACKAGE_ENTRIES] if location.is_dir() else [location]
    return [file for file in candidates if file.is_file()]


def module_name(file: Path) -> tuple[str, Path]:
    """The dotted name of `file`, and the folder above its outermost package."""
    folder = file.parent
    parts = [] if file.name in PACKAGE_ENTRIES else [file.stem]
    while folder.name and entry_files(folder):
        parts.insert(0, folder.name)
        folder = folder.parent
    return ".".join(parts) or file.stem, folder


@dataclass(frozen=True)
class Finder:
    roots: Sequence[Path]  # everything under these is POST Python

    def locate(self, name: str) -> Path | None:
        """The file or folder of a POST module."""
        top, *rest = name.split(".")
        location = self._top_level(top)
        for part in rest:
            location = _child(location, part) if location and location.is_dir() else None
        return location

    def _top_level(self, name: str) -> Path | None:
        for root in self.roots:
            if (found := _child(root, name)) and (found.is_file() or any(found.rglob("*.py"))):
                return found
        if name in sys.stdlib_module_names or not (spec := _installed(name)):
            return None
        location = Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
        files = sorted(location.glob("*.py")) if location.is_dir() else [location]
        return location if any(_imports_post(file) for file in files) else None


def _child(folder: Path, name: str) -> Path | None:
    """A package, a file, or a plain folder, in Python's order."""
    package, file = folder / name, folder / f"{name}.py"
    try:
        if package.is_dir() and (entry_files(package) or not file.is_file()):
            return package
        return file if file.is_file() else None
    except OSError:  # such as a name that is too long for a file
        return None


def _installed(name: str) -> ModuleSpec | None:
    """Find an installed module without running it. It asks each of Python's finders, for editable installs."""
    for finder in (PathFinder, *sys.meta_path):
        if spec := finder.find_spec(name, None):
            return spec
    return None


def _imports_post(file: Path) -> bool:
    try:
        return file.suffix == ".py" and bool(_IMPORTS_POST.search(file.read_bytes()))
    except OSError:
        return False
