"""Runs a user's functions with their operators and calls sent through an Arithmetic."""

from __future__ import annotations

import ast
import contextlib
import functools
import inspect
import operator
from collections.abc import Callable, Iterator
from types import FunctionType
from typing import Any

import numpy as np

from ..recompiling import recompiled
from ..unjit import Unjitted

Function = Callable[..., Any]

# Names in the rewritten code, which no program is likely to use.
_HOOKS, _OWNER, _KEY = "_samebits_arithmetic", "_samebits_owner", "_samebits_key"
_OPERATORS = {
    ast.Add: (operator.add, operator.iadd),
    ast.Sub: (operator.sub, operator.isub),
    ast.Mult: (operator.mul, operator.imul),
    ast.Div: (operator.truediv, operator.itruediv),
    ast.Pow: (operator.pow, operator.ipow),
    ast.MatMult: (operator.matmul, operator.imatmul),
}
_NUMBERS = (float, int, np.number, complex)
_LIBRARIES = ("builtins.", "numpy.", "scipy.", "numba.", f"{__name__.partition('.')[0]}.oracles.")


class Arithmetic:
    """What rewritten code calls. Within `installed`, each function of the user's is rewritten as it is first called."""

    operators = tuple(_OPERATORS.values())

    def __init__(self) -> None:
        self._undo = contextlib.ExitStack()
        self._entered: set[object] = set()

    def binary(self, function: Function, a: Any, b: Any) -> Any:
        """Returns what stands for `function(a, b)`, an operator."""
        raise NotImplementedError

    def library(self, function: Function) -> Function:
        """Returns what to call in the place of a function that is not the user's."""
        raise NotImplementedError

    def enter_jitted(self, function: Unjitted) -> None:
        self._enter(function.py_func)

    def augmented(self, functions: tuple[Function, Function], a: Any, b: Any) -> Any:
        """Returns what stands for an assignment such as `a += b`."""
        if isinstance(a, _NUMBERS):
            return self.binary(functions[0], a, b)
        if type(a) is not np.ndarray or a.dtype.kind not in "fc":
            return functions[1](a, b)
        a[...] = self.binary(functions[0], a, b)
        return a

    def callee(self, function: Any) -> Function:
        plain = function.__func__ if inspect.ismethod(function) else function
        if isinstance(plain, FunctionType) and hasattr(plain, "_empty"):
            # An overload, whose bodies are defined in the function that chooses among them.
            for chooser in inspect.getclosurevars(plain).nonlocals.values():
                self.callee(chooser)
        if not isinstance(plain, Unjitted) and not (isinstance(plain, FunctionType | type) and _is_users(plain)):
            return self.library(function)
        self._enter(plain)
        return function

    @contextlib.contextmanager
    def installed(self) -> Iterator[None]:
        with self._undo, np.errstate(all="ignore"):
            yield

    def patch(self, owner: object, name: str, value: object) -> None:
        """Sets an attribute until `installed` ends."""
        self._undo.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def _enter(self, function: Any) -> None:
        if function in self._entered:
            return
        self._entered.add(function)
        if isinstance(function, Unjitted):
            self.enter_jitted(function)
        elif isinstance(function, type):
            for member in vars(function).values():
                if isinstance(member, property | FunctionType | Unjitted):
                    self._enter(getattr(member, "fget", member))
        elif isinstance(function, FunctionType) and (code := recompiled(function.__code__, _Rewriter)):
            self.patch(function, "__code__", code)
            function.__globals__[_HOOKS] = self
            self._undo.callback(function.__globals__.pop, _HOOKS, None)


def _is_users(function: Any) -> bool:
    return not f"{function.__module__}.".startswith(_LIBRARIES)


def _hook(name: str, *arguments: ast.expr) -> ast.expr:
    return ast.Call(ast.Attribute(ast.Name(_HOOKS, ast.Load()), name, ast.Load()), list(arguments), [])


def _operators(node: ast.operator, suffix: str = "") -> ast.expr:
    return ast.parse(f"{_HOOKS}.operators[{list(_OPERATORS).index(type(node))}]{suffix}", mode="eval").body


def _assignment(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value)


class _Rewriter(ast.NodeTransformer):
    def visit_MatchValue(self, node: ast.MatchValue) -> ast.AST:
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _hook("callee", node.func)
        return node

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        self.generic_visit(node)
        if type(node.op) not in _OPERATORS:
            return node
        return _hook("binary", _operators(node.op, "[0]"), node.left, node.right)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        if type(node.op) not in _OPERATORS:
            return node
        # The target's parts must be evaluated only once.
        target, owner = node.target, ast.Name(_OWNER, ast.Load())
        if isinstance(target, ast.Name):
            first, place = [], functools.partial(ast.Name, target.id)
        elif isinstance(target, ast.Attribute):
            first, place = [_assignment(_OWNER, target.value)], functools.partial(ast.Attribute, owner, target.attr)
        else:
            first = [_assignment(_OWNER, target.value), _assignment(_KEY, target.slice)]
            place = functools.partial(ast.Subscript, owner, ast.Name(_KEY, ast.Load()))
        value = _hook("augmented", _operators(node.op), place(ast.Load()), node.value)
        return [*first, ast.Assign([place(ast.Store())], value)]
