"""Which statements of a kernel may have made its wrong outputs. It reads only the text, so it costs no compile."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator, Sequence

from ....oracles.ordinary.effects import RESULT
from ....oracles.ordinary.scopes import identifiers, rewritten
from ....oracles.ordinary.standalone import KERNEL
from ....oracles.ordinary.tracing import root_name
from .flow import reads, writes
from .programs import edited


def kernel_in(tree: ast.Module) -> ast.FunctionDef:
    return _functions(tree)[KERNEL]


def with_helpers(tree: ast.Module, statement: ast.stmt) -> list[ast.stmt]:
    """Returns the functions that a statement of the kernel calls, and then the statement."""
    return [*(each for name, each in _functions(tree).items() if name in reads(statement)), statement]


def variables_of(tree: ast.Module, paths: Collection[str]) -> set[str]:
    """Returns the variable that each output, such as "result[1]", comes from. RESULT stands for any other value."""
    returned = _returned(kernel_in(tree))
    return {returned.get(path, path.partition("[")[0]) for path in paths}


def suspects(tree: ast.Module, wrong: Collection[str]) -> list[ast.stmt]:
    """Returns the kernel's statements that bear on the `wrong` variables, the likeliest first.

    With none, as after a crash, it is all of them.
    """
    kernel = kernel_in(tree)
    if not wrong:
        return list(kernel.body)
    right = set(_returned(kernel).values()) - set(wrong)
    ranks: dict[ast.stmt, int] = {}
    parted: set[str] = set()
    for index, statement in enumerate(kernel.body):
        own, stored = _set_by(statement), _stored_by(tree, statement)
        is_cleared = not stored and own <= right - writes(kernel.body[index + 1 :])
        if not is_cleared and not reached_by(tree, [statement]).isdisjoint(wrong):
            shown = (own | stored).intersection(wrong)
            # One that reads a wrong value may only pass it on.
            ranks[statement] = 2 if parted.intersection(reads(statement)) - stored else 0 if shown else 1
            parted |= shown
    return sorted(ranks, key=ranks.__getitem__)


def reached_by(tree: ast.Module, statements: Collection[ast.stmt]) -> set[str]:
    """Returns the variables that some statements of the kernel may bear on. A store may, through a view, on all."""
    reached: set[str] = set()
    for statement in kernel_in(tree).body:
        if statement in statements or reached.intersection(reads(statement)):
            if _stored_by(tree, statement):
                return identifiers(tree) | {RESULT}
            reached |= _set_by(statement)
    return reached


def inlinings(tree: ast.Module) -> Iterator[str]:
    """Yields the kernel's variables that are set once, to an expression, and are read by a later statement."""
    body = kernel_in(tree).body
    for index, statement in enumerate(body):
        match statement:
            case ast.Assign([ast.Name(name)], value) if not identifiers(value) & _functions(tree).keys():
                later = body[index + 1 : -1]
                if name not in writes([*body[:index], *later]) and any(name in reads(each) for each in later):
                    yield name


def inlined(tree: ast.Module, names: Sequence[str]) -> ast.Module:
    """Returns the module with the expressions of some `inlinings` for their uses. It may then do something else."""
    kernel, values, body = kernel_in(tree), {}, []

    def change(node: ast.AST) -> ast.AST | None:
        is_use = isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id in values
        return edited(values[node.id]) if isinstance(node, ast.Name) and is_use else None

    for statement in kernel.body[:-1]:
        body.append(new := rewritten(statement, change))
        match new:
            case ast.Assign([ast.Name(name)], value) if name in names:
                values[name] = value
    return edited(tree, *zip(kernel.body, body, strict=False))


def _functions(tree: ast.Module) -> dict[str, ast.FunctionDef]:
    return {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}


def _returned(kernel: ast.FunctionDef) -> dict[str, str]:
    """Returns, by path, the variables that the last statement returns as they are."""
    match kernel.body[-1]:
        case ast.Return(ast.Name(name)):
            return {RESULT: name}
        case ast.Return(ast.Tuple(items)):
            return {f"{RESULT}[{n}]": each.id for n, each in enumerate(items) if isinstance(each, ast.Name)}
    return {}


def _set_by(statement: ast.stmt) -> set[str]:
    returns = any(isinstance(node, ast.Return) for node in ast.walk(statement))
    return writes([statement]) | ({RESULT} if returns else set())


def _stored_by(tree: ast.Module, statement: ast.stmt) -> set[str]:
    """Returns the variables through which a statement may write to an array."""
    names: set[str] = set()
    for node in (node for each in with_helpers(tree, statement) for node in ast.walk(each)):
        match node:
            case ast.Subscript(ctx=ast.Store()):
                names.add(root_name(node))
            case ast.AugAssign(ast.Name(name)):
                names.add(name)
            case ast.Expr(ast.Call()):
                names.update(reads(node))
            case ast.keyword("out", value):
                names.add(root_name(value))
    return names
