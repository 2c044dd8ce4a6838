"""Tells POST Python, which is never executed, from ordinary Python, which is. It only reads and parses."""

from __future__ import annotations

import ast
import functools
import json
import os
import re
import warnings
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from ..reports.findings import Language

# How many inputs a user's function gets, in either language.
DEFAULT_INPUTS = 64
_CONFIGURES = re.compile(r"environ|putenv|config|llvmlite")
_POST_MODULES = ("postyp", "postpyc")
_NAMES_POST = re.compile("|".join(_POST_MODULES))


def language_of_case(text: str) -> Language:
    """Returns the language of a stored case. It is ordinary Python only if its `case.json`, `text`, says so."""
    try:
        return Language(json.loads(text)["language"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return Language.POST


def imports_post(text: str) -> bool:
    """Whether a module imports POST Python's own modules. One that cannot be parsed does if it names them."""
    if not _NAMES_POST.search(text):
        return False
    imports = _imports(text)
    return imports is None or any(not level and name.partition(".")[0] in _POST_MODULES for level, name in imports)


def is_post_file(file: Path) -> bool:
    """Whether a file is marked as POST Python, valid or not: by its imports, its name or its `case.json`."""
    return file.name == "__post__.py" or _is_a_post_case(file) or imports_post(_text(file))


def reaches_post(file: Path) -> bool:
    """Whether importing a file would execute POST Python: its own, its packages', or that of a neighbour it imports."""
    return any(is_post_file(each) for each, _ in _reached_from(file))


def may_configure(file: Path) -> bool:
    """Whether importing a file may set a compiler up, which must then not have been loaded before."""
    return any(_CONFIGURES.search(text) for _, text in _reached_from(file))


def is_python(file: Path) -> bool:
    """Whether a file can be read and parsed."""
    try:
        return _imports(decode_source(file.read_bytes())) is not None
    except (OSError, SyntaxError, ValueError):
        return False


def _is_a_post_case(file: Path) -> bool:
    case = file.with_name("case.json")
    return file.name == "kernel.py" and case.is_file() and language_of_case(_text(case)) is Language.POST


def _reached_from(file: Path) -> Iterator[tuple[Path, str]]:
    """Yields a file, and those beside it and in its packages that importing it may run, each with its text."""
    files = [file.absolute()]
    seen = set(files)
    for each in files:
        yield each, (text := _text(each))
        files += (new := [other for other in dict.fromkeys(_imported_by(each, text)) if other not in seen])
        seen.update(new)


def _imported_by(file: Path, text: str) -> Iterator[Path]:
    root = file.parent
    while (root / "__init__.py").is_file() and root.name:
        yield root / "__init__.py"
        root = root.parent
    for level, name in _imports(text) or ():
        for folder in file.parents[level - 1 : level] if level else dict.fromkeys([root, Path.cwd()]):
            for part in name.split("."):
                folder /= part
                yield from filter(os.path.isfile, (folder.with_suffix(".py"), folder / "__init__.py"))
                if not os.path.isdir(folder):
                    break


@functools.lru_cache(maxsize=4096)
def _imports(text: str) -> tuple[tuple[int, str], ...] | None:
    """Returns the number of leading dots and the dotted name of each thing imported, or None for a syntax error."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    found: list[tuple[int, str]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            found += [(0, alias.name) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found += [(node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names]
    return tuple(found)


def _text(file: Path) -> str:
    try:
        data = file.read_bytes()
    except OSError:
        return ""
    try:
        return decode_source(data)
    except (SyntaxError, ValueError):
        return data.decode(errors="replace")
