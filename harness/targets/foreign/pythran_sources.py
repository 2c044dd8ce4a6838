"""What Pythran is given of a module: the statements that one function reaches, as they are written and on their lines.

Pythran refuses a whole module for one statement that it does not know, even if no export uses it. Nothing here runs
the module, or imports Pythran.
"""

from __future__ import annotations

import ast
import builtins
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ....oracles.ordinary.scopes import bound_in, with_free_names
from ....oracles.ordinary.subjects import Source

_LIBRARIES = {"numpy", *sys.stdlib_module_names}
_NUMBA_DECORATORS = ("jit", "njit", "register_jitable")
_COMPOUND = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.Match, ast.ClassDef, ast.AsyncFunctionDef)
_EXPORT = re.compile(r"^[ \t]*#[ \t]*pythran[ \t]+export.*", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Reached:
    """Part of a module: its `text`, and the global `names` that are used there or asked of it."""

    source: Source
    text: str
    names: frozenset[str]


def reached_modules(source: Source, name: str) -> dict[str, Reached]:
    """Returns what a function reaches of its own module, under the key "", and of each local module that it imports.

    Each of those is under the path, from the first one's folder, at which Pythran looks for it.
    """
    wanted = {"": (source, {name})}
    found: dict[str, Reached] = {}
    while pending := [key for key, (_, names) in wanted.items() if key not in found or names - found[key].names]:
        for key in pending:
            found[key] = part = reached(*wanted[key])
            for place, module, names in _local_imports(part):
                wanted.setdefault(place, (module, set()))[1].update(names)
    return found


def reached(source: Source, wanted: Collection[str]) -> Reached:
    """Returns the statements of one module that the names `wanted` need, without Numba's decorators or any export."""
    text = source.read()
    body = [node for node in ast.parse(text).body if not _is_main_block(node)]
    for node in body:
        if isinstance(node, ast.FunctionDef):
            _drop_marks(node)
    body = [part for node in body for part in _one_name_each(node)]
    binds = {node: bound_in(ast.Module([node], [])) for node in body}
    names, kept = set(wanted), set[ast.stmt]()
    while more := [node for node in body if node not in kept and binds[node] & names]:
        kept.update(more)
        names.update(*map(_free_names, more))
    is_missing = bool(names.difference(vars(builtins), *binds.values()))
    for node in body:
        if isinstance(node, ast.ImportFrom) and node.names[0].name == "*" and (is_missing or node.module == "numpy"):
            kept.add(node)
    written = _EXPORT.sub("", text).split("\n")
    lines = [""] * len(written)
    for node in filter(kept.__contains__, body):
        _write(node, written, lines)
    return Reached(source, "\n".join(lines).rstrip() + "\n", frozenset(names))


def _write(node: ast.stmt, written: Sequence[str], lines: list[str]) -> None:
    """Puts a statement in `lines`, where it was in `written`. A function's body is copied, with its `#omp` comments."""
    for decorator in getattr(node, "decorator_list", ()):
        lines[decorator.lineno - 1] = f"@{ast.unparse(decorator)}"
    first = node.lineno - 1
    if isinstance(node, ast.FunctionDef):
        start = node.body[0]
        row: int = min(each.lineno for each in [start, *getattr(start, "decorator_list", ())]) - 1
        header = f"def {node.name}({ast.unparse(node.args)}):"
        if written[start.lineno - 1].encode()[: start.col_offset].strip():
            lines[first] = f"{header} {'; '.join(map(ast.unparse, node.body))}"
            return
        while written[row - 1].lstrip().startswith("#"):
            row -= 1
        lines[first], first = header, row
    elif not isinstance(node, _COMPOUND):
        lines[first] = "; ".join(filter(None, [lines[first], ast.unparse(node)]))
        return
    lines[first : node.end_lineno] = written[first : node.end_lineno]


def _drop_marks(function: ast.FunctionDef) -> None:
    """Drops Numba's decorators, and the signature's annotations: Pythran ignores those, but not what they import."""
    function.decorator_list = [each for each in function.decorator_list if not _is_numbas(each)]
    function.returns = None
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None


def _is_main_block(node: ast.stmt) -> bool:
    tests = ("__name__ == '__main__'", "'__main__' == __name__")
    return isinstance(node, ast.If) and not node.orelse and ast.unparse(node.test) in tests


def _is_numbas(decorator: ast.expr) -> bool:
    called = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(called).rpartition(".")[2] in _NUMBA_DECORATORS


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Splits an import of several names, since only some of them may be reached."""
    match node:
        case ast.Import(aliases):
            return [ast.copy_location(ast.Import([alias]), node) for alias in aliases]
        case ast.ImportFrom(module, aliases, level):
            return [ast.copy_location(ast.ImportFrom(module, [alias], level), node) for alias in aliases]
    return [node]


def _free_names(node: ast.stmt) -> set[str]:
    names = set()
    with_free_names(node, lambda free: names.add(free.id) if isinstance(free, ast.Name) else None)
    return names


def _local_imports(part: Reached) -> Iterator[tuple[str, Source, set[str]]]:
    """Yields each local module that a text imports: where Pythran looks for it, where it is, and the names used."""
    nodes = list(ast.walk(ast.parse(part.text)))
    attributes = [ast.unparse(node).rpartition(".") for node in nodes if isinstance(node, ast.Attribute)]
    imports: list[tuple[str, int, set[str]]] = []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module:
            names = {alias.name for alias in node.names}
            imports.append((node.module, node.level, set(part.names) if "*" in names else names))
        for alias in node.names if isinstance(node, ast.Import) else ():
            used = {name for owner, _, name in attributes if owner == (alias.asname or alias.name)}
            imports.append((alias.name, 0, used))
    own, roots = [part.source.path.parent] if part.source.path else [], part.source.roots
    for module, level, names in imports:
        place = "../" * (level - 1) + module.replace(".", "/") + ".py"
        folders = own if level else [] if module.partition(".")[0] in _LIBRARIES else [*map(Path, roots), *own]
        if path := next((folder / place for folder in folders if (folder / place).is_file()), None):
            yield place, Source.of_file(path.resolve()), names
