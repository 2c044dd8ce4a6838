"""Tells POST Python, which is never executed, from ordinary Python, which is. It only reads and parses."""

from __future__ import annotations

import ast
import json
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from importlib.util import decode_source
from pathlib import Path

from ..oracles.modulenames import POST_MODULES
from ..reports.findings import Language

# How many inputs a user's function gets, in either language.
DEFAULT_INPUTS = 64
_CONFIGURES = re.compile(r"environ|putenv|config|llvmlite")
# Parsing every module of a large package takes seconds. A match in a string only makes one more file count.
_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+)?import\b(\s*\([^)]*|(?:.*\\\n)*.*)", re.M
)
_INSTALLED = ("site-packages", "dist-packages")
_NAMES_POST = re.compile("|".join(POST_MODULES))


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
    if (tree := _parsed(text)) is None:
        return True
    names = [alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom) and not node.level]
    return any(name.partition(".")[0] in POST_MODULES for name in names)


def is_post_file(file: Path) -> bool:
    """Whether a file is marked as POST Python, valid or not: by its imports, its name or its `case.json`."""
    return file.name == "__post__.py" or _is_a_post_case(file) or imports_post(_text(file))


def reaching_post(files: Iterable[Path]) -> list[Path]:
    """Returns the files whose import would execute POST Python: their own, their packages', or a neighbour's."""
    graph = _import_graph(files := list(files))
    found = set(filter(is_post_file, graph))
    while more := {file for file, imported in graph.items() if imported & found} - found:
        found |= more
    return [file for file in files if file.absolute() in found]


def reaches_post(file: Path) -> bool:
    return bool(reaching_post([file]))


def may_configure(files: Iterable[Path]) -> bool:
    """Whether importing the files may set a compiler up, which must then not have been loaded before."""
    return any(_CONFIGURES.search(_text(file)) for file in _import_graph(files))


def is_python(file: Path) -> bool:
    """Whether a file can be read and parsed."""
    try:
        return _parsed(decode_source(file.read_bytes())) is not None
    except (OSError, SyntaxError, ValueError):
        return False


def lacks_annotations(file: Path) -> bool:
    """Whether a function has a parameter with no type, a quick sign that the file is not valid POST Python."""
    functions = (node for node in getattr(_parsed(_text(file)), "body", ()) if isinstance(node, ast.FunctionDef))
    return any(parameter.annotation is None for function in functions for parameter in function.args.args)


def _is_a_post_case(file: Path) -> bool:
    case = file.with_name("case.json")
    return file.name == "kernel.py" and case.is_file() and language_of_case(_text(case)) is Language.POST


def _import_graph(files: Iterable[Path]) -> dict[Path, set[Path]]:
    """Returns the files that importing these may run, each with those that it imports. Libraries are left out."""
    graph: dict[Path, set[Path]] = {}
    waiting = [file.absolute() for file in files]
    while waiting:
        if (file := waiting.pop()) not in graph:
            graph[file] = set(map(Path, set(_imported_by(file))))
            waiting += graph[file]
    return graph


def _imported_by(file: Path) -> Iterator[str]:
    root, package = file.parent, ""
    while os.path.isfile(root / "__init__.py") and root.name:
        yield str(root / "__init__.py")
        root, package = root.parent, root.name
    for dots, module, names in set(_IMPORT.findall(_text(file))):
        for name in re.findall(r"[\w.]+|\*", re.sub(r"#.*", "", names)):
            parts = f"{module}.{name}".strip(".").split(".")
            if dots:
                folders = file.parents[len(dots) - 1 : len(dots)]
            else:
                folders = {Path.cwd(), *[root] * (root.name not in _INSTALLED or parts[0] == package)}
            for folder in map(str, folders):
                for part in parts:
                    folder = os.path.join(folder, part)
                    yield from filter(os.path.isfile, (f"{folder}.py", os.path.join(folder, "__init__.py")))
                    if not os.path.isdir(folder):
                        break


def _parsed(text: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def _text(file: Path) -> str:
    try:
        data = file.read_bytes()
    except OSError:
        return ""
    try:
        return decode_source(data)
    except (SyntaxError, ValueError):
        return data.decode(errors="replace")
