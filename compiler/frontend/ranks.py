"""The lowest rank that a function's body needs of each array parameter, for when nothing else gives one."""

import ast
from collections.abc import Callable, Iterable

from .. import limits
from .slices import count_slices, index_nodes
from .source import descendants

# The parameters that an expression may be part of, each with the number of axes that integer indices have removed.
_Origins = dict[str, int]
# For a call of a user's function: each array argument, with the rank that the callee needs of it.
CallNeeds = Callable[[ast.Call], Iterable[tuple[ast.expr, int]]]


def infer_ranks(
    function: ast.FunctionDef, parameters: Iterable[str], call_needs: CallNeeds, axis_of: Callable[[ast.expr], int]
) -> dict[str, int]:
    ranks = dict.fromkeys(parameters, 1)
    views: dict[str, _Origins] = {name: {name: 0} for name in ranks}

    def origins(node: ast.expr) -> _Origins:
        match node:
            case ast.Name():
                return views.get(node.id, {})
            case ast.Subscript():
                return _deeper(origins(node.value), len(index_nodes(node)) - count_slices(node))
            case ast.IfExp():
                return origins(node.body) | origins(node.orelse)
        return {}

    def need(node: ast.expr, axes: int) -> None:
        for name, indexed in origins(node).items():
            ranks[name] = min(max(ranks[name], indexed + axes), limits.RANK)

    def assign(target: ast.expr, value: ast.expr) -> None:
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            for pair in zip(target.elts, value.elts, strict=False):
                assign(*pair)
        elif isinstance(target, ast.Name):
            views[target.id] = origins(value) | views.get(target.id, {})

    # In the order of the text, since a view is always bound above its first use.
    nodes = [node for statement in function.body for node in descendants(statement) if hasattr(node, "lineno")]
    for node in sorted(nodes, key=lambda node: (getattr(node, "lineno", 0), getattr(node, "col_offset", 0))):
        match node:
            case ast.Assign():
                for target in node.targets:
                    assign(target, node.value)
            case ast.AnnAssign(value=ast.expr() as value):
                assign(node.target, value)
            case ast.For():
                need(node.iter, 1)
                assign(node.target, ast.Subscript(node.iter, ast.Constant(0)))
            case ast.Subscript(value=ast.Attribute(attr="shape", value=array)):
                axis = axis_of(node.slice)
                need(array, axis + 1 if axis >= 0 else -axis)
            case ast.Subscript():
                need(node.value, len(index_nodes(node)))
            case ast.Call(func=ast.Name(id="len"), args=[array]):
                need(array, 1)
            case ast.Call() if any(origins(arg) for arg in (*node.args, *(each.value for each in node.keywords))):
                for argument, rank in call_needs(node):
                    need(argument, rank)
    return ranks


def _deeper(origins: _Origins, axes: int) -> _Origins:
    return {name: indexed + axes for name, indexed in origins.items()}
