"""Writes a module of NumPy code for JAX, whose arrays cannot be changed.

`np` becomes `jax.numpy`, and a store becomes the update that JAX's manual gives for it: `a = a.at[i].set(x)`. So it
changes one variable, and no view of that.
"""

from __future__ import annotations

import ast
from typing import Any

from ....oracles.ordinary.scopes import SCOPES, in_scope, rewritten
from ....oracles.ordinary.standalone import module_text
from ..base import Unsupported


def for_jax(text: str, name: str) -> str:
    """Returns the module for JAX. Raises Unsupported for a write that has no counterpart there.

    Its function `name` returns a pair: the result, and each parameter that it has written to, by position.
    """

    def change(node: ast.AST) -> ast.AST | None:
        is_entry = isinstance(node, ast.FunctionDef) and node.name == name
        return rewritten(_returning_parameters(node), _pure) if is_entry else _pure(node)  # pyright: ignore[reportArgumentType]

    return module_text(rewritten(ast.parse(text), change))[0]


def _returning_parameters(function: ast.FunctionDef) -> ast.FunctionDef:
    nodes = list(in_scope(function))
    updated = {node.target for node in nodes if isinstance(node, ast.AugAssign)}
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    rebound = {node.id for node in targets if isinstance(node, ast.Name) and node not in updated}
    written = {_variable_of(node) for node in targets} - rebound
    parameters = [each.arg for each in (*function.args.posonlyargs, *function.args.args)]
    listed = ", ".join(f"{position}: {each}" for position, each in enumerate(parameters) if each in written)
    stored = ast.parse(f"{{{listed}}}", mode="eval").body

    def change(node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Return):
            return ast.Return(ast.Tuple([node.value or ast.Constant(None), stored]))
        return node if isinstance(node, SCOPES) else None

    if not isinstance(function.body[-1], ast.Return):
        function.body.append(ast.Return(None))
    return rewritten(function, change)


def _variable_of(target: ast.AST) -> str:
    return _variable_of(target.value) if isinstance(target, ast.Subscript) else getattr(target, "id", "")


def _pure(node: ast.AST) -> Any:
    """Returns what stands for an import of NumPy or a write, and None for any other node."""
    match node:
        case ast.Import([ast.alias(module, alias)]) if module.partition(".")[0] == "numpy":
            return ast.Import([ast.alias(f"jax.{module}", alias or module)])
        case ast.ImportFrom(str(module), names, 0) if module.partition(".")[0] == "numpy":
            return ast.ImportFrom(f"jax.{module}", names, 0)
        case ast.Assign([ast.Subscript() as target], value):
            return _update(target, value)
        case ast.AugAssign(ast.Subscript() as target, operator, value):
            return _update(target, ast.BinOp(target, operator, value))
        case ast.Expr(ast.Call(ast.Attribute(_, "append" | "extend") | ast.Name("print"))):
            return None
        case ast.Expr(ast.Call()):
            # JAX's `a.sort()`, say, gives a new array and raises nothing.
            raise Unsupported("it calls a function for its effect on an array, and JAX's arrays cannot be changed")
    return None


def _update(target: ast.expr, value: ast.expr) -> ast.Assign:
    if isinstance(target, ast.Subscript):
        place = ast.Subscript(ast.Attribute(target.value, "at"), target.slice)
        return _update(target.value, ast.Call(ast.Attribute(place, "set"), [value], []))
    if not isinstance(target, ast.Name):
        raise Unsupported("it stores to an array that is in no variable, and JAX's arrays cannot be changed")
    return ast.Assign([target], value)
