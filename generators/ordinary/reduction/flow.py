"""Which variables statements read before they set them, and which statements a result does not depend on."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from ....oracles.ordinary.scopes import SCOPES, bound_in
from ....oracles.ordinary.tracing import root_name
from .programs import Program, edited

_JUMPS = (ast.Return, ast.Raise, ast.Break, ast.Continue)


def reads(node: ast.AST) -> list[str]:
    """Returns the variable of each read below a node, in order."""
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Store) else [node.id]
    names = [name for child in ast.iter_child_nodes(node) for name in reads(child)]
    if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
        return [node.target.id, *names]
    local = bound_in(node) if isinstance(node, SCOPES) else ()
    return [name for name in names if name not in local]


def writes(statements: Sequence[ast.stmt]) -> set[str]:
    return bound_in(ast.Module(list(statements), []))


def exposed(statements: Sequence[ast.stmt]) -> list[str]:
    """Returns the variables that may be read before they are set, in the order of those reads."""
    found: list[str] = []

    def follow(block: Sequence[ast.stmt], assigned: set[str]) -> set[str] | None:
        """Returns what is surely set at the end of a block, or None if that is never reached."""
        for node in block:
            head = (
                node.test if isinstance(node, ast.If | ast.While) else node.iter if isinstance(node, ast.For) else node
            )
            found.extend(name for name in reads(head) if name not in assigned)
            if isinstance(node, ast.If):
                ends = [end for end in (follow(node.body, assigned), follow(node.orelse, assigned)) if end is not None]
                if not ends:
                    return None
                assigned = set.intersection(*ends)
            elif isinstance(node, ast.For | ast.While):
                counters = bound_in(ast.Expr(node.target)) if isinstance(node, ast.For) else set()
                follow(node.body, assigned | counters)
                follow(node.orelse, assigned)
            elif isinstance(node, _JUMPS):
                return None
            else:
                assigned = assigned | writes([node])
        return assigned

    follow(statements, set())
    return list(dict.fromkeys(found))


def maybe_unset(program: Program) -> set[str]:
    """Returns the variables that some path reads before it sets them."""
    return {
        name
        for function in program.functions.values()
        for name in set(exposed(function.body)) & writes(function.body) - bound_in(function.args)
    }


def sliced(function: ast.FunctionDef, outputs: Iterable[str] | None = None) -> ast.FunctionDef:
    """Returns a function without the assignments that nothing reads.

    With `outputs`, it also loses each store and call that touches none of those arrays, and nothing that is read later.
    That overlooks aliasing, so the result is only worth trying.
    """
    kept: set[int] = set()
    # An array is needed at every point, since a store sets only a part of it.
    always = set(outputs or ())
    local = bound_in(function)

    def visit(block: Sequence[ast.stmt], live: set[str], later: set[str]) -> set[str]:
        """Marks what is needed, and returns what is live before a block. `later` is what a jump may lead to."""
        for node in reversed(block):
            if isinstance(node, ast.If):
                live = visit(node.body, live, later) | visit(node.orelse, live, later)
            elif isinstance(node, ast.For | ast.While):
                live = live | visit(node.orelse, live, later)
                tested = set(reads(node.test)) if isinstance(node, ast.While) else set()
                counters = bound_in(ast.Expr(node.target)) if isinstance(node, ast.For) else set()
                if counters & live:
                    kept.add(id(node))
                before = None
                while before != (live, len(kept)):
                    before = live, len(kept)
                    live = live | (tested if holds_any(node) else set())
                    live = live | visit(node.body, live, live) - counters
            elif is_needed(node, live | always):
                kept.add(id(node))
                live = (live | later if isinstance(node, _JUMPS) else live - surely_set(node)) | set(reads(node))
            if isinstance(node, ast.If | ast.For | ast.While) and holds_any(node):
                kept.add(id(node))
                live = live | set(reads(node.iter if isinstance(node, ast.For) else node.test))
        return live

    def holds_any(node: ast.stmt) -> bool:
        return any(id(each) in kept for each in ast.walk(node))

    def surely_set(node: ast.stmt) -> set[str]:
        return writes([node]) if isinstance(node, ast.Assign) else set()

    def is_needed(node: ast.stmt, live: set[str]) -> bool:
        if isinstance(node, ast.Assign | ast.AugAssign):
            targets = node.targets if isinstance(node, ast.Assign) else [node.target]
            targets = [each for target in targets for each in getattr(target, "elts", [target])]
            is_store = isinstance(node, ast.AugAssign) or not all(isinstance(each, ast.Name) for each in targets)
            return (is_store and outputs is None) or any(root_name(each) in live for each in targets)
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and outputs is not None:
            return bool(set(reads(node)) & live & local)
        if isinstance(node, ast.FunctionDef):
            always.update(reads(node) if node.name in live else ())
            return node.name in live
        return not isinstance(node, ast.Pass)

    def dead(block: Sequence[ast.stmt]) -> Iterable[ast.stmt]:
        for node in block:
            if id(node) not in kept:
                yield node
            elif isinstance(node, ast.If | ast.For | ast.While):
                yield from dead(node.body + node.orelse)

    visit(function.body, set(), set())
    return edited(function, *((node, []) for node in dead(function.body)))
