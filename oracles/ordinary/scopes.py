"""Which names in Python's syntax tree are local, and rewriting the others."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

N = TypeVar("N", bound=ast.AST)

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
SCOPES = (ast.FunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)


def rewritten(node: N, change: Callable[[Any], Any]) -> N:
    """Returns a copy in which `change(child)`, unless it is None, stands for each child. A list stands for several."""

    def visit(child: Any) -> Any:
        if not isinstance(child, ast.AST):
            return child
        changed = change(child)
        return rewritten(child, change) if changed is None else changed

    new = type(node).__new__(type(node))
    vars(new).update(vars(node))
    for field, value in ast.iter_fields(node):
        if isinstance(value, list):
            items = map(visit, value)
            setattr(new, field, [each for item in items for each in (item if isinstance(item, list) else [item])])
        else:
            setattr(new, field, visit(value))
    return new


def in_scope(node: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes below one, in the order of the source, but none inside a nested scope."""
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, SCOPES):
            yield from in_scope(child)


def bound_in(scope: ast.AST) -> set[str]:
    """Returns the names that are local to a function or a comprehension, or that a statement binds."""
    names, declared = set(), set()
    for node in in_scope(scope):
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                names.add(name)
            case ast.alias(name, asname):
                names.add(asname or name.partition(".")[0])
            case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)) | ast.MatchStar(name=str(name)):
                names.add(name)
            case ast.Global(listed) | ast.Nonlocal(listed):
                declared.update(listed)
    return names - declared


def with_free_names(node: N, change: Callable[[Any], Any], local: frozenset[str] = frozenset()) -> N:
    """Returns a copy with `change`, as in `rewritten`, put to each name that is not local, or `a.b.c` on one."""
    inner = local | bound_in(node) if isinstance(node, SCOPES) else local
    # The first iterable of a comprehension, and the defaults of a function, belong to the scope round it.
    outer = [node.generators[0].iter] if isinstance(node, _COMPREHENSIONS) else []
    outer += node.args.defaults if isinstance(node, ast.FunctionDef | ast.Lambda) else []

    def visit(child: ast.AST, names: frozenset[str] = inner) -> Any:
        if names is not local and any(child is each for each in outer):
            return visit(child, local) or rewritten(child, lambda below: visit(below, local))
        root = child
        while isinstance(root, ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name) and root.id not in names:
            return change(child)
        return with_free_names(child, change, names) if isinstance(child, SCOPES) else None

    return rewritten(node, visit)


def identifiers(node: ast.AST) -> set[str]:
    """Returns the name of every variable, parameter and function in a tree."""
    fields = {ast.Name: "id", ast.arg: "arg", ast.FunctionDef: "name"}
    return {getattr(each, fields[type(each)]) for each in ast.walk(node) if type(each) in fields}
