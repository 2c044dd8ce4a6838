"""Tells POST Python, which is never executed, from ordinary Python, which is. It only reads and parses."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from importlib.util import decode_source
from pathlib import Path

from ..reports.findings import Language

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
    tree = _parsed(text)
    return tree is None or any(not level and name.partition(".")[0] in _POST_MODULES for level, name in _imports(tree))


def reaches_post(file: Path) -> bool:
    """Whether importing a file would execute POST Python: its own, its packages', or that of a neighbour it imports."""
    files = [file.absolute()]
    for each in files:
        if imports_post(text := _text(each)) or each.name == "__post__.py" or _is_a_post_case(each):
            return True
        files += [other for other in dict.fromkeys(_imported_by(each, text)) if other not in files]
    return False


def is_python(file: Path) -> bool:
    """Whether a file can be read and parsed."""
    try:
        return _parsed(decode_source(file.read_bytes())) is not None
    except (OSError, SyntaxError, ValueError):
        return False


def _is_a_post_case(file: Path) -> bool:
    case = file.with_name("case.json")
    return file.name == "kernel.py" and case.is_file() and language_of_case(_text(case)) is Language.POST


def _imported_by(file: Path, text: str) -> Iterator[Path]:
    """Yields the files beside a module, and in its packages, that are run when it is imported."""
    root = file.parent
    while (root / "__init__.py").is_file() and root.name:
        yield root / "__init__.py"
        root = root.parent
    for level, name in _imports(_parsed(text)):
        for folder in file.parents[level - 1 : level] if level else dict.fromkeys([root, Path.cwd()]):
            for part in name.split("."):
                folder /= part
                yield from (each for each in (folder.with_suffix(".py"), folder / "__init__.py") if each.is_file())


def _imports(tree: ast.Module | None) -> Iterator[tuple[int, str]]:
    """Yields the number of leading dots and the dotted name of each thing that is imported."""
    for node in ast.walk(tree) if tree else ():
        if isinstance(node, ast.Import):
            yield from ((0, alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ((node.level, f"{node.module or ''}.{alias.name}".lstrip(".")) for alias in node.names)


def _text(file: Path) -> str:
    try:
        data = file.read_bytes()
    except OSError:
        return ""
    try:
        return decode_source(data)
    except (SyntaxError, ValueError):
        return data.decode(errors="replace")


def _parsed(text: str) -> ast.Module | None:
    try:
        return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
