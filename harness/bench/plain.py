"""A kernel as plain Python, for CPython and Numba, in the way that their users would write it.

A kernel of `Int64`, `Float64` and `Bool` keeps its text. A cast appears only where the kernel language converts or
wraps and Python would not, so that no arm is slowed by casts that nobody would write.
"""

from __future__ import annotations

import ast
from dataclasses import replace
from typing import Any, cast

from ...oracles import promotion
from ...oracles import tree as t
from ...oracles.checker import Instance, check
from ...oracles.checker.instances import bind_arguments
from ...oracles.dtypes import BOOL, BUILTIN_NAMES, FLOAT64, INT64, ArrayType, DType, Type
from ...oracles.mathnames import CONSTANTS, SYNONYMS
from ...oracles.nesting import deep_recursion
from ...oracles.printer import print_program


@deep_recursion()
def plain_source(program: t.Program, on_lists: bool) -> str:
    """Returns the program as undecorated Python functions that take lists, or else NumPy arrays."""
    checked = check(program)
    top = _Rewriter(checked.top_level, checked.top_level, on_lists)
    constants = [
        t.Constant(each.name, top.converted(each.value, checked.constant_types[each.name]))
        for each in program.constants
    ]
    functions = []
    for function in program.functions:
        body = (
            _Rewriter(checked.entries[function.name], checked.top_level, on_lists)
            .node(replace(function, params=()))
            .body
        )
        params = [t.Param(each.name, each.type) for each in function.params]
        functions.append(t.Function(function.name, tuple(params), None, body))
    module = ast.parse(print_program(t.Program(tuple(functions), tuple(constants))))
    module.body = [each for each in module.body if "postyp" not in _imported(each)]
    for node in ast.walk(module):
        if isinstance(node, ast.arg):
            node.annotation = None
    return ast.unparse(module)


def define(source: str) -> dict[str, Any]:
    """Runs what `plain_source` wrote, which holds nothing that has not passed the subset check."""
    # Numba cannot link a recursive function whose module it cannot import.
    namespace: dict[str, Any] = {"__name__": __name__}
    exec(compile(source, "<kernels>", "exec"), namespace)
    return namespace


def with_single_indices(node: t.N) -> t.N:
    """Rewrites `a[i, j]` as `a[i][j]`, and `a.shape[1]` as `len(a[0])`."""

    def change(each: t.Node) -> t.Node:
        if isinstance(each, t.Index):
            array = each.array
            for index in each.indices:
                array = t.Index(array, (index,))
            return array
        if isinstance(each, t.Extent) and type(axis := promotion.literal_value(each.axis)) is int and axis >= 0:
            return _length(each.array, axis)
        return each

    return t.transform(node, change)


def _length(array: t.Expr, axis: int) -> t.Expr:
    return _length(t.Index(array, (t.Literal(0),)), axis - 1) if axis else t.Builtin("len", (array,))


def _imported(statement: ast.stmt) -> list[str | None]:
    if isinstance(statement, ast.Import):
        return [alias.name for alias in statement.names]
    return [statement.module] if isinstance(statement, ast.ImportFrom) else []


def _cast(expr: t.Expr, dtype: DType) -> t.Expr:
    if dtype in BUILTIN_NAMES:
        return t.Builtin(BUILTIN_NAMES[dtype], (expr,))
    return t.MathCall(dtype.numpy_name, (expr,), "numpy")


class _Rewriter:
    def __init__(self, instance: Instance, top_level: Instance, on_lists: bool) -> None:
        self.instance, self.top_level, self.on_lists = instance, top_level, on_lists

    def type(self, expr: t.Expr) -> Any:
        return self.instance.types.get(id(expr))

    def cast(self, expr: t.Expr, source: Type | None, target: Type | None) -> t.Expr:
        if source is target or not isinstance(source, DType) or not isinstance(target, DType):
            return expr
        # Numba's `float` and `int` keep a narrow type as it is.
        if source not in BUILTIN_NAMES and target is not BOOL and not self.on_lists:
            return t.MathCall(target.numpy_name, (expr,), "numpy")
        # NumPy wraps its own integers, but refuses one of Python's that does not fit.
        if self.on_lists and source is INT64 and target.is_integer and not isinstance(expr, t.Literal):
            expr = t.MathCall(INT64.numpy_name, (expr,), "numpy")
        return _cast(expr, target)

    def converted(self, expr: t.Expr, target: Type | None, always: bool = True) -> t.Expr:
        """Rewrites `expr` as a `target`. Unless `always`, a conversion between Python's own types gets no cast."""
        source = self.type(expr)
        is_implied = not always and source in BUILTIN_NAMES and target in BUILTIN_NAMES
        return self.node(expr) if is_implied else self.cast(self.node(expr), source, target)

    def operate(self, op: str, left: t.Expr, right: t.Expr, dtype: DType) -> t.Expr:
        # Numba raises to an integer power by multiplying, which rounds otherwise than `pow`.
        second = self.converted(right, None if dtype.is_complex and op == "**" else dtype, op == "**")
        return self.wrapped(t.Binary(op, self.converted(left, dtype, False), second), dtype)

    def wrapped(self, expr: t.Expr, dtype: DType) -> t.Expr:
        """Casts a narrow integer result back to its type for Numba, which widens it. NumPy's scalars do not."""
        return _cast(expr, dtype) if dtype.is_integer and dtype.size < 8 and not self.on_lists else expr

    def target_type(self, target: t.Expr) -> Type | None:
        return self.instance.locals[target.name] if isinstance(target, t.Name) else self.type(target)

    def node(self, node: Any) -> Any:
        return self._statement(node) if isinstance(node, t.Stmt) else self._expression(node)

    def _statement(self, statement: t.Stmt) -> t.Stmt:
        match statement:
            case t.Declare(name, _, value):
                return (
                    t.Assign((t.Name(name),), self.converted(value, self.instance.locals[name])) if value else t.Pass()
                )
            case t.Assign((t.Name() | t.Index() as target,), value):
                return t.Assign((self.node(target),), self.converted(value, self.target_type(target)))
            case t.AugAssign(target, op, value):
                dtype = self.instance.operator_types[id(statement)]
                new = self.cast(self.operate(op, target, value, dtype), dtype, self.target_type(target))
                if isinstance(new, t.Binary) and self.target_type(target) is dtype:
                    return t.AugAssign(new.left, op, new.right)
                return t.Assign((self.node(target),), new)
            case t.Return(value) if value:
                return t.Return(self.converted(value, cast(t.Function, self.instance.function).returns))
        return t.map_children(statement, self.node)

    def _expression(self, expr: Any) -> Any:
        dtype = self.type(expr)
        match expr:
            case t.Binary(op, left, right):
                return self.operate(op, left, right, dtype)
            case t.Unary("-" | "~" as op, operand) if promotion.literal_value(expr) is None:
                return self.wrapped(t.Unary(op, self.node(operand)), dtype)
            case t.Compare((op,), (left, right)) if not all(promotion.is_whole(self.type(x)) for x in (left, right)):
                common = promotion.promote(self.type(left), self.type(right))
                return t.Compare((op,), (self.converted(left, common, False), self.converted(right, common, False)))
            case t.Conditional(test, then, otherwise):
                return t.Conditional(self.node(test), self.converted(then, dtype), self.converted(otherwise, dtype))
            case t.Builtin("min" | "max" as name, args):
                return t.Builtin(name, tuple(self.converted(arg, dtype) for arg in args))
            case t.Cast(_, value):
                return self.converted(value, dtype)
            case t.MakeComplex(_, real, imag):
                whole = t.Builtin("complex", (self.node(real), self.node(imag)))
                return whole if dtype in BUILTIN_NAMES else _cast(whole, dtype)
            case t.MathConstant(name, module):
                return t.Literal(CONSTANTS[module][name])
            case t.MathCall():
                return self._math(expr, dtype)
            case t.Call():
                return self._call(expr)
            case t.ArrayDisplay() | t.ArrayRepeat():
                return self._local_array(expr, dtype.dtype)
            case t.Index() | t.Extent() | t.Attribute(_, "ndim") | t.Builtin("len"):
                return self._access(expr)
        return t.map_children(expr, self.node)

    def _call(self, call: t.Call) -> t.Expr:
        """Rewrites a call with every argument by position, since Numba has no keyword-only parameters."""
        function = cast(t.Function, self.instance.callees[id(call)].function)
        top = _Rewriter(self.top_level, self.top_level, self.on_lists)
        given = {param.name: self.converted(arg, param.type) for param, arg in bind_arguments(call, function)}
        args = [
            given.get(each.name) or top.converted(cast(t.Expr, each.default), each.type) for each in function.params
        ]
        return t.Call(call.function, tuple(args))

    def _math(self, call: t.MathCall, dtype: DType) -> t.Expr:
        name, args = SYNONYMS.get(call.name, call.name), tuple(self.converted(x, FLOAT64, False) for x in call.args)
        if not dtype.is_float:
            return t.MathCall(name, args, "math")
        if name in ("floor", "ceil") and self.on_lists:
            rounded = t.MathCall(name, args, "math")
            return self.cast(t.MathCall("copysign", (rounded, *args), "math"), FLOAT64, dtype)
        only_in_numpy = name in ("floor", "ceil", "fmod", "cbrt") and not self.on_lists
        return self.cast(t.MathCall(name, args, "numpy" if only_in_numpy else "math"), FLOAT64, dtype)

    def _local_array(self, expr: t.ArrayDisplay | t.ArrayRepeat, dtype: DType) -> t.Expr:
        if isinstance(expr, t.ArrayDisplay):
            items = tuple(self.converted(item, dtype) for item in expr.elements)
            return t.ArrayDisplay(items) if self.on_lists else t.MathCall("array", (t.TupleOf(items),), "numpy")
        item, count = self.converted(expr.element, dtype), self.node(expr.count)
        return t.ArrayRepeat(item, count) if self.on_lists else t.MathCall("full", (count, item), "numpy")

    def _access(self, expr: t.Expr) -> t.Expr:
        """Rewrites an index or a shape: lists have no shape, and Numba would build a view for `a[i]` in `a[i][j]`."""
        match expr, t.map_children(expr, self.node):
            case t.Attribute(array), _:
                return t.Literal(cast(ArrayType, self.type(array)).rank or 0)
            case t.Extent(array), t.Extent(new, axis) if (
                self.on_lists and type(n := promotion.literal_value(axis)) is int
            ):
                return _length(new, n % (cast(ArrayType, self.type(array)).rank or 1))
            case _, new if self.on_lists:
                return with_single_indices(new)
            case _, t.Index(t.Index(array, outer), inner):
                return t.Index(array, outer + inner)
            case _, t.Builtin(_, (t.Index(array, indices),)):
                return t.Extent(array, t.Literal(len(indices)))
            case _, new:
                return new
