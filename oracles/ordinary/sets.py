"""Runs a function with its sets in another order, which Python leaves open."""

from __future__ import annotations

import ast
import contextlib
import opcode
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from .calls import Call, leaves_of
from .descriptions import python_of, reached_from
from .effects import yielded
from .recompiling import recompiled

_HOOK = "_samebits_reversed"


class _BackwardSet(set):
    def __iter__(self) -> Iterator[Any]:
        return reversed(list(super().__iter__()))

    def pop(self) -> Any:
        for item in self:
            self.remove(item)
            return item
        return super().pop()


def uses_sets(function: Any, call: Call) -> bool:
    """Whether a call is given a set, or its function or a helper may make one."""
    codes = [python_of(each).__code__ for each in reached_from(function)]
    return any(type(leaf) is set for leaf in leaves_of(call.arguments)) or any(map(_makes_a_set, codes))


def _makes_a_set(code: CodeType) -> bool:
    inner = (
        isinstance(each, frozenset) or (isinstance(each, CodeType) and _makes_a_set(each)) for each in code.co_consts
    )
    return "set" in code.co_names or opcode.opmap["BUILD_SET"] in code.co_code[::2] or any(inner)


class _Rewriter(ast.NodeTransformer):
    """Sends the value of each expression that may be a set through the hook."""

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.pattern):
            return node
        self.generic_visit(node)
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        if isinstance(node, ast.expr) and (is_read or isinstance(node, ast.Set | ast.SetComp | ast.Call | ast.BinOp)):
            return node if isinstance(node, ast.Starred) else ast.Call(ast.Name(_HOOK, ast.Load()), [node], [])
        return node


def with_sets_reversed(function: Any, run: Callable[..., Any]) -> Callable[..., Any]:
    """Returns `run`, with each set reversed in `function` and its helpers."""

    def reversing(*arguments: Any) -> Any:
        # By the id of the original, since two names for one set must stay so.
        copies: dict[int, tuple[set, _BackwardSet]] = {}

        def reverse(value: Any) -> Any:
            if type(value) is set and id(value) not in copies:
                copies[id(value)] = value, _BackwardSet(value)
            return copies[id(value)][1] if id(value) in copies else value

        with contextlib.ExitStack() as undo:
            for python in dict.fromkeys(map(python_of, reached_from(function))):
                undo.callback(setattr, python, "__code__", python.__code__)
                undo.callback(python.__globals__.pop, _HOOK, None)
                python.__code__ = recompiled(python.__code__, _Rewriter) or python.__code__
                python.__globals__[_HOOK] = reverse
            result = run(*arguments)
            if isinstance(result, Iterator):
                result = yielded(result)
        for original, copy in copies.values():
            original.clear()
            original.update(copy)
        return result

    return reversing
