"""Finds modules and parses them."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import KernelError
from ..modulenames import POST_MODULES

MAX_SOURCE_BYTES = 16 << 20
_PACKAGE_ENTRIES = ("__post__.py", "__init__.py")


@dataclass(frozen=True, eq=False)
class Source:
    file: str
    syntax: ast.Module

    @property
    def is_manifest(self) -> bool:
        return Path(self.file).name == "__init__.py"


def parse(text: str | bytes, file: str) -> Source:
    if isinstance(text, str):
        text = text.removeprefix("\ufeff")
    try:
        with warnings.catch_warnings(action="ignore"):
            return Source(file, ast.parse(text, file))
    except SyntaxError as error:
        raise KernelError("PP000", error.msg, file, error.lineno or 1) from None
    except ValueError as error:
        raise KernelError("PP000", f"this is not Python text: {error}", file, 1) from None
    except (RecursionError, MemoryError):
        raise KernelError("PP901", "the file is nested too deeply", file, 1) from None


class TextFinder:
    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.parsed: dict[str, Source] = {}

    def find(self, module: str) -> Source | None:
        if module in self.texts and module not in self.parsed:
            self.parsed[module] = parse(self.texts[module], module)
        return self.parsed.get(module)


class FileFinder:
    """Looks beside the entry file, above its package, and then on the search path."""

    def __init__(self, path: Path, search: Sequence[str | Path]) -> None:
        self.parsed: dict[Path, Source] = {}
        entry = _package_entry(path) if path.is_dir() else path
        if entry is None:
            raise KernelError("PP502", "this folder has neither __post__.py nor __init__.py", str(path))
        self.entry = self._read(entry)
        above = beside = entry.resolve().parent
        while _package_entry(above) and above != above.parent:
            above = above.parent
        self.roots = [(beside, True), (above, True), *((Path(folder), False) for folder in search)]

    def find(self, module: str) -> Source | None:
        for root, trusted in self.roots:
            stem = root.joinpath(*module.split("."))
            file = _package_entry(stem) or stem.with_name(f"{stem.name}.py")
            if file.is_file() and (trusted or _is_post_python(file, in_package=file.parent != root)):
                return self._read(file)
        return None

    def _read(self, file: Path) -> Source:
        key = file.resolve()
        if key not in self.parsed:
            try:
                with file.open("rb") as stream:
                    data = stream.read(MAX_SOURCE_BYTES + 1)
            except OSError as error:
                raise KernelError("PP000", f"cannot read the file: {error.strerror}", str(file)) from None
            if len(data) > MAX_SOURCE_BYTES:
                raise KernelError("PP901", "the file is larger than 16 MiB", str(file), 1)
            self.parsed[key] = parse(data, str(file))
        return self.parsed[key]


# `find(module)` gives the source of a POST Python module. The same file is always the same object.
Finder = TextFinder | FileFinder


def _package_entry(folder: Path) -> Path | None:
    return next((folder / name for name in _PACKAGE_ENTRIES if (folder / name).is_file()), None)


def _is_post_python(file: Path, in_package: bool) -> bool:
    return any(map(_imports_post_python, sorted(file.parent.glob("*.py")) if in_package else [file]))


def _imports_post_python(file: Path) -> bool:
    try:
        data = file.read_bytes()
        body = parse(data, str(file)).syntax.body if any(name.encode() in data for name in POST_MODULES) else []
    except (OSError, KernelError):
        return False
    modules = [node.module or "" for node in body if isinstance(node, ast.ImportFrom)]
    modules += [alias.name for node in body if isinstance(node, ast.Import) for alias in node.names]
    return any(module.partition(".")[0] in POST_MODULES for module in modules)
