"""A compiler with faults to order. It runs a kernel as Python, after changing its syntax tree."""

import ast
from dataclasses import dataclass

import numpy as np
from samebits.harness.targets.base import BaseTarget, InvalidOutput
from samebits.harness.targets.dialect import Dialect
from samebits.oracles.cpython import gaps


def _binary(kind, text):
    return lambda node: _filled(text, node.left, node.right) if _is(node, kind) else node


def _is(node, kind):
    return isinstance(node, ast.BinOp) and isinstance(node.op, kind)


def _filled(text, *operands):
    function = ast.parse(f"lambda {', '.join('xyz'[: len(operands)])}: {text}", mode="eval").body
    return ast.Call(function, list(operands), [])


def _product_of_a_difference(node):
    if _is(node, ast.Mult) and _is(node.left, ast.Sub):
        node.right = _filled("x + 1", node.right)
    return node


def _comparison(kind, wrong):
    def change(node):
        if isinstance(node, ast.Compare):
            node.ops = [wrong() if isinstance(op, kind) else op for op in node.ops]
        return node

    return change


def _loop_else(node):
    if isinstance(node, ast.For):
        node.orelse = []
    return node


def _raising(kind, error):
    def change(node):
        if isinstance(node, kind):
            raise error
        return node

    return change


def _walrus_of(kind, error):
    return lambda node: _raising(kind, error)(node.value) and node if isinstance(node, ast.NamedExpr) else node


# Faults of an operation in its context come first, while the tree still has the operations.
FAULTS = {
    "product of a difference": _product_of_a_difference,
    "sub": _binary(ast.Sub, "x - y + 1"),
    "sub of a large number": _binary(ast.Sub, "x - y + (x > 50)"),
    "div": _binary(ast.Div, "x / y * 2"),
    "div by a negative number": _binary(ast.Div, "x / abs(y)"),
    "min of a NaN": lambda node: ast.Name("fmin", ast.Load()) if getattr(node, "id", "") == "min" else node,
    "min": lambda node: ast.Name("max", ast.Load()) if getattr(node, "id", "") == "min" else node,
    "ge": _comparison(ast.GtE, ast.Gt),
    "eq": _comparison(ast.Eq, ast.LtE),
    "continue": lambda node: ast.Break() if isinstance(node, ast.Continue) else node,
    "loop else": _loop_else,
    "walrus of a name": _walrus_of(ast.Name, KeyError("no such name")),
    "walrus of a sum": _walrus_of(ast.BinOp, InvalidOutput("expected a name")),
    "assert": _raising(ast.Assert, KeyError("no such statement")),
}


class _Changer(ast.NodeTransformer):
    def __init__(self, change):
        self.change = change

    def visit(self, node):
        return self.change(self.generic_visit(node))


@dataclass(frozen=True)
class Injected(BaseTarget):
    faults: tuple = ()

    forks = False
    dialect = Dialect(
        lacks=("kind:guvectorize", "type:Float16", "type:Float32", "type:Complex*", "type:*Int[138]*", "type:UInt64"),
        gaps=(gaps.SIGNED_OVERFLOW, gaps.ZERO_DIVISOR),
    )

    def load(self, kernel):
        tree = ast.parse(kernel.text)
        tree.body = [node for node in tree.body if isinstance(node, ast.FunctionDef)]
        for name in filter(self.faults.__contains__, FAULTS):
            tree = _Changer(FAULTS[name]).visit(tree)
        names = {"Bool": bool, "Int64": np.int64, "Float64": np.float64, "fmin": np.fmin, "vectorize": lambda f: f}
        exec(compile(ast.fix_missing_locations(tree), "kernel", "exec"), names)
        function, dtype = names[kernel.entry], np.dtype(kernel.function.returns.numpy_name)
        types = [
            np.int64 if param.type.is_bool else np.dtype(param.type.numpy_name).type for param in kernel.function.params
        ]

        @np.errstate(all="ignore")
        def element(*values):
            return dtype.type(function(*(kind(value) for kind, value in zip(types, values, strict=True))))

        if kernel.function.kind == "plain":
            return element
        return lambda *arrays: np.copyto(arrays[-1], np.vectorize(element, [dtype])(*arrays[:-1]))


class Undecorated(Injected):
    dialect = Dialect(("kind:vectorize", *Injected.dialect.lacks), Injected.dialect.gaps)
