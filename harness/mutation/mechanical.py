"""Mechanical mutants: every small slip that the source of the passes and emitters allows, with nobody choosing."""

from __future__ import annotations

import ast
import hashlib
import inspect
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from ...compiler import driver
from ...compiler.options import Options
from .edits import COMPILER, OR, Edit

GROUP = "mechanical"
# A pass may do other things for each backend, so its mutants are tried on the first two of these that run it.
_TARGETS = ("qbe", "direct", "c")
_PASS_FOLDERS = ("passes/", "lowering/", "backends/native/", "backends/qbe/division", "backends/qbe/conversions")
_EMITTERS = {
    "c emitter": ("c/emitter",),
    "qbe emitter": ("qbe/emitter",),
    "vulkan emitter": ("vulkan/emitter", "vulkan/memory"),
    "direct selection": (
        "direct/selection",
        "direct/control",
        "direct/division",
        "direct/x86/scalars",
        "direct/x86/floats",
    ),
    "direct allocation": ("direct/intervals", "direct/scan", "direct/moves"),
    "direct encoding": ("direct/x86/encoder",),
}
_OPPOSITES = {ast.Eq: ast.NotEq, ast.Lt: ast.GtE, ast.Gt: ast.LtE, ast.Is: ast.IsNot, ast.In: ast.NotIn}
_FLIPPED = _OPPOSITES | {b: a for a, b in _OPPOSITES.items()}
_OFF_BY_ONE = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}
_IR_OFF_BY_ONE = {"lt": "le", "le": "lt"}
_IR_FLIPPED = {"eq": "ne", "ne": "eq"}


class _Slip(NamedTuple):
    kind: str
    node: ast.expr | ast.stmt
    new: str


def mechanical_mutants() -> list[Edit]:
    return [mutant for file, (targets, stage) in _files().items() for mutant in mutants_of(file, targets, stage)]


def mutants_of(file: str, targets: tuple[str, ...], stage: str) -> Iterator[Edit]:
    """A mutant is named by its function and its text, so that it keeps its name while other code changes."""
    text, seen = (COMPILER / file).read_text(encoding="utf-8"), Counter[str]()
    lines = text.splitlines(keepends=True)
    for function in _functions(ast.parse(text).body):
        for kind, node, new in (slip for each in _walk(function) for slip in _slips(each)):
            shown = ast.unparse(node).partition("\n")[0]
            key = f"{function.name} {kind} {shown} {new}"
            seen[key] += 1
            digest = hashlib.sha256(f"{key} {seen[key]}".encode()).hexdigest()[:6]
            name = f"{GROUP}/{file.removesuffix('.py')}:{function.name}:{kind}-{digest}"
            description = f"At line {node.lineno}, `{shown}` becomes `{new}`"
            old, mutated = _replacement(text, lines, node, new)
            yield Edit(name, description, targets[0], stage, file, old, mutated, targets[1:])


def _functions(body: list[ast.stmt]) -> Iterator[ast.FunctionDef]:
    """The functions and methods whose code can be replaced in a running process."""
    for node in body:
        if isinstance(node, ast.ClassDef):
            yield from _functions([each for each in node.body if isinstance(each, ast.FunctionDef)])
        elif isinstance(node, ast.FunctionDef) and not node.decorator_list and not _builds_rows(node):
            yield node


def _builds_rows(function: ast.FunctionDef) -> bool:
    """Such a one has run once and for all when its module was imported. Its rows have derived mutants."""
    return function.returns is not None and ast.unparse(function.returns) in ("Rows", "tuple[Rule, ...]")


def _walk(function: ast.FunctionDef) -> Iterator[ast.AST]:
    """The body's nodes, less assertions, errors and annotations, which no right result depends on."""
    pending: list[ast.AST] = list(reversed(function.body))
    while pending:
        if isinstance(node := pending.pop(), ast.Assert | ast.Raise | ast.arguments | ast.JoinedStr):
            continue
        yield node
        hints = [getattr(node, "annotation", None), getattr(node, "returns", None)]
        pending += reversed([each for each in ast.iter_child_nodes(node) if each not in hints])


def _slips(node: ast.AST) -> Iterator[_Slip]:
    match node:
        case ast.Compare(left, [operator], others):
            for kind, table in (("flip", _FLIPPED), ("bound", _OFF_BY_ONE)):
                if other := table.get(type(operator)):
                    yield _Slip(kind, node, f"({ast.unparse(ast.Compare(left, [other()], others))})")
        case ast.BoolOp(operator, values):
            for place in range(len(values)):
                rest = values[:place] + values[place + 1 :]
                yield _Slip("condition", node, f"({ast.unparse(ast.BoolOp(operator, rest) if rest[1:] else rest[0])})")
        case ast.BinOp(_, ast.Add() | ast.Sub(), ast.Constant(int(amount)) as constant):
            yield _Slip("bound", constant, str(amount + 1))
        case ast.Call(_, [ast.Constant(str(name)) as opcode, _, _]):  # a comparison that is being emitted
            for kind, table in (("flip", _IR_FLIPPED), ("bound", _IR_OFF_BY_ONE)):
                if name in table:
                    yield _Slip(kind, opcode, repr(table[name]))
        case ast.If(test, [ast.Return() | ast.Continue() | ast.Break()], []) if not _binds(test):
            yield _Slip("condition", test, "False")
        case ast.Expr(ast.Call()) | ast.AugAssign() | ast.Assign([ast.Subscript() | ast.Attribute()]):
            yield _Slip("statement", node, "pass")


def _binds(test: ast.expr) -> bool:
    return any(isinstance(each, ast.NamedExpr) for each in ast.walk(test))


def _replacement(text: str, lines: list[str], node: ast.expr | ast.stmt, new: str) -> tuple[str, str]:
    """The node's lines, with as many before them as make them occur once; and the same with `new` for the node."""
    first, last = node.lineno - 1, node.end_lineno or node.lineno
    start, end = lines[first].encode()[: node.col_offset], lines[last - 1].encode()[node.end_col_offset :]
    top = next(top for top in range(first, -1, -1) if not top or text.count("".join(lines[top:last])) == 1)
    return "".join(lines[top:last]), "".join(lines[top:first]) + start.decode() + new + end.decode()


@cache
def _files() -> dict[str, tuple[tuple[str, ...], str]]:
    """Each file's targets, and the right culprits: for a file that several passes import, any of those."""
    found: defaultdict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for target in _TARGETS:
        for step in driver.pipeline(Options(target)):
            if not step.name.startswith("workaround:"):
                function = step.run.func if isinstance(step.run, partial) else step.run
                for file in _imported_by(Path(inspect.getfile(function))):
                    found[file][target].add(f"pass {step.name.removeprefix('late-')}")
    passes = {file: (tuple(by)[:2], OR.join(sorted(set().union(*by.values())))) for file, by in sorted(found.items())}
    emitters = {
        f"backends/{name}.py": ((stage.split()[0],), stage) for stage, names in _EMITTERS.items() for name in names
    }
    return passes | emitters


def _imported_by(path: Path) -> set[str]:
    """This file, and the files of passes that it imports, at any remove."""
    found, pending = set[str](), [path]
    while pending:
        file = (path := pending.pop()).relative_to(COMPILER).as_posix()
        if file in found or not file.startswith(_PASS_FOLDERS) or not path.is_file():
            continue
        found.add(file)
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.ImportFrom) and node.level and node.module:
                pending.append(path.parents[node.level - 1] / f"{node.module.replace('.', '/')}.py")
    return found
