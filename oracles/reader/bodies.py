"""Turns Python's syntax tree for statements and expressions into the kernel tree."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from .. import tree as t
from ..dtypes import FLOAT64, DType
from ..errors import KernelError, located
from ..gpunames import ATOMICS, GPU_FUNCTIONS, GPU_MODULE
from ..mathnames import CONSTANTS, FUNCTIONS, INTRINSICS, INTRINSICS_MODULE
from ..nesting import MAX_EXPRESSION_DEPTH, MAX_STATEMENT_DEPTH
from .modules import Definition, Entity, Member
from .scopes import Scope
from .subset import FORBIDDEN_CALLS, excerpt, refusal

_OPERATORS = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.Pow: "**"},
    **{ast.BitAnd: "&", ast.BitOr: "|", ast.BitXor: "^", ast.LShift: "<<", ast.RShift: ">>"},
    **{ast.USub: "-", ast.UAdd: "+", ast.Invert: "~", ast.Not: "not", ast.And: "and", ast.Or: "or"},
    **{ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
}
_SPECIAL_FLOATS = ("inf", "infinity", "nan")


class BodyReader:
    """Reads statements and expressions. `refer` gives the name that a function or constant has in the flat program."""

    def __init__(self, scope: Scope, refer: Callable[[Definition], str]) -> None:
        self.scope = scope
        self.refer = refer
        self._expression_depth = 0
        self._statement_depth = 0

    def block(self, statements: list[ast.stmt]) -> t.Block:
        self._statement_depth += 1
        if statements and self._statement_depth > MAX_STATEMENT_DEPTH + 1:
            raise KernelError("PP901", f"statements are nested more than {MAX_STATEMENT_DEPTH} deep")
        block = []
        for statement in statements:
            if not _is_remark(statement):
                with located(self.scope.module.source.file, statement.lineno):
                    block.append(replace(self._statement(statement), line=statement.lineno))
        self._statement_depth -= 1
        return tuple(block)

    def expr(self, node: ast.expr) -> t.Expr:
        self._expression_depth += 1
        if self._expression_depth > MAX_EXPRESSION_DEPTH + 1:
            raise KernelError("PP901", f"an expression is nested more than {MAX_EXPRESSION_DEPTH} deep")
        expr = self._expr(node)
        self._expression_depth -= 1
        return expr

    def _exprs(self, nodes: Iterable[ast.expr]) -> tuple[t.Expr, ...]:
        return tuple([self.expr(node) for node in nodes])

    def _statement(self, node: ast.stmt) -> t.Stmt:
        match node:
            case ast.Assign(targets, value):
                return t.Assign(self._exprs(targets), self.expr(value))
            case ast.AnnAssign(ast.Name(name), annotation, value):
                return t.Declare(name, self.scope.annotation(annotation), value and self.expr(value))
            case ast.AugAssign(target, op, value) if type(op) in _OPERATORS:
                return t.AugAssign(self.expr(target), _OPERATORS[type(op)], self.expr(value))
            case ast.If(test, body, orelse):
                return t.If(self.expr(test), self.block(body), self.block(orelse))
            case ast.While(test, body, orelse):
                return t.While(self.expr(test), self.block(body), self.block(orelse))
            case ast.For(ast.Name(name), ast.Call(callee, args, []), body, orelse) if self._is_builtin(callee, "range"):
                return t.ForRange(name, self._exprs(args), self.block(body), self.block(orelse))
            case ast.For(ast.Name(name), array, body, orelse):
                return t.ForEach(name, self.expr(array), self.block(body), self.block(orelse))
            case ast.Return(None | ast.Constant(None)):
                return t.Return()
            case ast.Return(ast.Call(callee) as call) if self._is_builtin(callee, "print"):
                return t.If(t.Literal(True), (self._print(call), t.Return()))
            case ast.Return(ast.expr() as value):
                return t.Return(self.expr(value))
            case ast.Assert(test, None):
                return t.Assert(self.expr(test))
            case ast.Assert(test, ast.Constant(str(message))):
                return t.Assert(self.expr(test), message)
            case ast.Expr(ast.Call(callee) as call) if self._is_builtin(callee, "print"):
                return self._print(call)
            case ast.Expr(value):
                return t.Evaluate(self.expr(value))
            case ast.Break():
                return t.Break()
            case ast.Continue():
                return t.Continue()
            case ast.Pass():
                return t.Pass()
        raise refusal(node)

    def _expr(self, node: ast.expr) -> t.Expr:
        match node:
            case ast.Name() | ast.Attribute() if (found := self.scope.entity(node)) is not None:
                return self._global(found, node)
            case ast.Name(name):
                return t.Name(name)
            case ast.Constant(int() | float() | complex() as value):
                return t.Literal(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as value)) if not isinstance(value, bool):
                return t.Literal(-value)
            case ast.UnaryOp(op, operand):
                return t.Unary(_OPERATORS[type(op)], self.expr(operand))
            case ast.BinOp(ast.List([element]), ast.Mult(), count):
                return t.ArrayRepeat(self.expr(element), self.expr(count))
            case ast.BinOp(count, ast.Mult(), ast.List([element])):
                return t.ArrayRepeat(self.expr(element), self.expr(count), count_first=True)
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return t.Binary(_OPERATORS[type(op)], self.expr(left), self.expr(right))
            case ast.BoolOp(op, operands):
                return t.Logical(_OPERATORS[type(op)], self._exprs(operands))
            case ast.Compare(first, ops, rest) if all(type(op) in _OPERATORS for op in ops):
                return t.Compare(tuple(_OPERATORS[type(op)] for op in ops), self._exprs([first, *rest]))
            case ast.IfExp(test, then, otherwise):
                return t.Conditional(self.expr(test), self.expr(then), self.expr(otherwise))
            case ast.NamedExpr(ast.Name(name), value):
                return t.Walrus(name, self.expr(value))
            case ast.Subscript(ast.Attribute(array, "shape"), axis):
                return t.Extent(self.expr(array), self.expr(axis))
            case ast.Subscript(array, index):
                return self._subscript(self.expr(array), index.elts if isinstance(index, ast.Tuple) else [index])
            case ast.Attribute(value, "real" | "imag" | "ndim" as name):
                return t.Attribute(self.expr(value), name)
            case ast.Call(ast.Attribute(value, "conjugate"), [], []) if self.scope.entity(node.func) is None:
                return t.Attribute(self.expr(value), "conjugate")
            case ast.Call():
                return self._call(node)
            case ast.List(elements, ast.Load()):
                return t.ArrayDisplay(self._exprs(elements))
            case ast.Tuple(elements) | ast.List(elements):
                return t.TupleOf(self._exprs(elements))
        raise refusal(node)

    def _subscript(self, array: t.Expr, indices: list[ast.expr]) -> t.Expr:
        if not any(isinstance(index, ast.Slice) for index in indices):
            return t.Index(array, self._exprs(indices))
        return t.Slice(array, tuple([self._axis(index) for index in indices]))

    def _axis(self, node: ast.expr) -> t.Expr | t.Span:
        if not isinstance(node, ast.Slice):
            return self.expr(node)
        return t.Span(self._optional(node.lower), self._optional(node.upper), self._optional(node.step))

    def _optional(self, node: ast.expr | None) -> t.Expr | None:
        return None if node is None or (isinstance(node, ast.Constant) and node.value is None) else self.expr(node)

    def _global(self, found: Entity, node: ast.expr) -> t.Expr:
        if isinstance(found, Definition) and not isinstance(found.node, ast.FunctionDef):
            return t.Name(self.refer(found))
        if isinstance(found, Member) and found.name in CONSTANTS.get(found.module, ()):
            return t.MathConstant(found.name, found.module)
        if isinstance(found, Member):
            raise KernelError("PP105" if found.module == "builtins" else "PP502", f"{excerpt(node)} is not defined")
        raise KernelError("PP100", f"{excerpt(node)} is not a value")

    def _is_builtin(self, node: ast.expr, name: str) -> bool:
        return self.scope.entity(node) == Member("builtins", name)

    def _is_function(self, node: ast.expr) -> bool:
        found = self.scope.entity(node)
        return isinstance(found, Definition) and isinstance(found.node, ast.FunctionDef)

    def _call(self, node: ast.Call) -> t.Expr:
        callee = self.scope.entity(node.func)
        if any(keyword.arg is None for keyword in node.keywords) or any(isinstance(a, ast.Starred) for a in node.args):
            raise KernelError("PP024", "a call cannot unpack its arguments")
        if isinstance(callee, Definition) and isinstance(callee.node, ast.FunctionDef):
            args = self._exprs(node.args)
            keywords = tuple([t.Keyword(keyword.arg or "", self.expr(keyword.value)) for keyword in node.keywords])
            return t.Call(self.refer(callee), args, keywords)
        match callee, node.args:
            case Member("builtins", name), _ if name in FORBIDDEN_CALLS:
                raise KernelError(FORBIDDEN_CALLS[name], f"a kernel cannot call {name}")
            case DType(), [ast.Constant(str(text))] if callee.is_float and _is_special_float(text):
                call = t.Literal(float(text)) if callee is FLOAT64 else t.Cast(callee, t.Literal(float(text)))
            case DType(), [value]:
                call = t.Cast(callee, self.expr(value))
            case DType(), [real, imag] if callee.is_complex:
                call = t.MakeComplex(callee, self.expr(real), self.expr(imag))
            case DType(), _:
                raise KernelError("PP108", f"a cast to {callee} takes one argument")
            case Member("builtins", "abs" | "min" | "max" | "round" | "len" as name), args:
                call = t.Builtin(name, self._exprs(args))
            case Member(module, name), args if name in FUNCTIONS.get(module, ()) or self._is_intrinsic(callee):
                call = t.MathCall(name, self._exprs(args), module)
            case Member(module, name), args if module == GPU_MODULE:
                call = self._gpu_call(name, args)
            case Member("builtins", "print"), _:
                raise KernelError("PP100", "print returns None, which is not a value")
            case None, _ if isinstance(node.func, ast.Subscript) and self._is_function(node.func.value):
                raise KernelError("PP302", "only Python can launch a kernel")
            case Member("builtins", name), _ if hasattr(builtins, name):
                raise refusal(node)
            case _:
                raise KernelError("PP502", f"{excerpt(node.func)} is not a function that a kernel can call")
        if node.keywords:
            raise KernelError("PP108", f"{excerpt(node.func)} takes no keyword arguments")
        return call

    def _gpu_call(self, name: str, args: list[ast.expr]) -> t.Expr:
        op = name.removeprefix("atomic_")
        if name in GPU_FUNCTIONS:
            return t.GpuCall(name, self._exprs(args))
        if name != "shared" and (op == name or op not in ATOMICS):
            raise KernelError("PP502", f"gpu.{name} is not a function that a kernel can call")
        if len(args) < 2 or (name == "shared" and len(args) > 2):
            raise KernelError("PP108", f"{name} does not take {len(args)} arguments")
        axes = args[1].elts if isinstance(args[1], ast.Tuple) else [args[1]]
        if name != "shared":
            return t.Atomic(op, self.expr(args[0]), self._exprs(axes), self._exprs(args[2:]))
        dtype = self.scope.entity(args[0])
        if not isinstance(dtype, DType):
            raise KernelError("PP107", "the first argument of shared is a dtype")
        return t.Shared(dtype, self._exprs(axes))

    def _print(self, call: ast.Call) -> t.Print:
        options = {}
        for keyword in call.keywords:
            if keyword.arg not in ("sep", "end") or (text := _text(keyword.value)) is None:
                raise KernelError("PP900", "the keywords of print are sep and end, which take string literals")
            options[keyword.arg] = text.value
        return t.Print(tuple([_text(arg) or self.expr(arg) for arg in call.args]), **options)

    def _is_intrinsic(self, callee: Member) -> bool:
        return self.scope.modules.is_library and callee.module == INTRINSICS_MODULE and callee.name in INTRINSICS


def _is_remark(statement: ast.stmt) -> bool:
    """Whether the statement is only a string, `...` or `None`."""
    match statement:
        case ast.Expr(ast.Constant(value)):
            return isinstance(value, str) or value is ... or value is None
    return False


def _text(node: ast.expr) -> t.Text | None:
    if not (isinstance(node, ast.Constant) and isinstance(node.value, str)):
        return None
    if re.search("[\ud800-\udfff]", node.value):
        raise KernelError("PP900", "a surrogate cannot be printed")
    return t.Text(node.value)


def _is_special_float(text: str) -> bool:
    text = text.strip().lower()
    return (text[1:] if text[:1] in "+-" else text) in _SPECIAL_FLOATS
