"""Translates expressions to Python, making every conversion explicit."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import cached_property, reduce
from typing import cast

from .. import promotion
from .. import tree as t
from ..checker import Checked, Instance
from ..checker.instances import bind_arguments
from ..dtypes import BOOL, FLOAT64, ArrayType, DType, Type
from ..mathnames import CONSTANTS, INTRINSICS, INTRINSICS_MODULE, SYNONYMS
from ..reach import input_names
from .emitter import Code, Emitter
from .operations import Operation


class ExpressionTranslator:
    """Translates one function's expressions: a local `x` becomes `v_x`, a constant `c_x`. `refer` names a function."""

    def __init__(self, checked: Checked, instance: Instance, emit: Emitter, refer: Callable[[Instance], str]) -> None:
        self.checked = checked
        self.instance = instance
        self.emit = emit
        self.refer = refer
        self._temporaries = itertools.count()

    def temporary(self) -> str:
        return f"t{next(self._temporaries)}"

    def type(self, expr: t.Expr) -> Type:
        return cast(Type, self.instance.types[id(expr)])

    def dtype(self, expr: t.Expr) -> DType:
        return cast(DType, self.instance.types[id(expr)])

    def convert(self, code: Code, source: Type, target: Type, node: t.Node | None = None) -> Code:
        if source is target or isinstance(source, ArrayType) or isinstance(target, ArrayType):
            return code
        return self.emit.apply(Operation("cast", (source,), target), code, node=node)

    def converted(self, expr: t.Expr, target: Type) -> Code:
        if isinstance(target, ArrayType):
            return self._array(expr, target.dtype)
        return self.convert(self.expr(expr), self.type(expr), target)

    def truth(self, expr: t.Expr) -> Code:
        if not isinstance(expr, t.Logical):
            return self.expr(expr)
        first, *rest = expr.operands
        texts = [self.truth(first).text] + [self.emit.lazy(self.truth, operand) for operand in rest]
        return self.emit.code(f"({f' {expr.op} '.join(texts)})")

    def binary(self, node: t.Node, op: str, left: Code, left_type: DType, right: t.Expr, result: DType) -> Code:
        right_type = self.dtype(right) if op in t.SHIFTS or (op == "**" and result.is_complex) else result
        operands = self.convert(left, left_type, result), self.converted(right, right_type)
        return self.emit.apply(Operation(op, (result, right_type), result), *operands, node=node)

    def expr(self, expr: t.Expr) -> Code:
        found = self.instance.types[id(expr)]
        if isinstance(found, ArrayType):
            return self._array(expr, found.dtype)
        if found is None:
            return self._call(expr) if isinstance(expr, t.Call) else self.workgroup_expr(expr)
        code = self._scalar(expr, found)
        return self.emit.traced(expr, Operation(type(expr).__name__, (), found), code) if self.emit.trace else code

    def _scalar(self, expr: t.Expr, dtype: DType) -> Code:
        emit = self.emit
        match expr:
            case t.Name(name):
                return self._name(name)
            case t.Binary(op, left, right):
                return self.binary(expr, op, self.expr(left), self.dtype(left), right, dtype)
            case t.Literal() | t.Unary() if (value := promotion.literal_value(expr)) is not None:
                return emit.constant(value)
            case t.Cast(_, operand):
                return self.convert(self.expr(operand), self.dtype(operand), dtype, expr)
            case t.Index():
                emit.note(Operation("load", (), dtype))
                return self._index(expr)
            case t.Unary("not", operand):
                return emit.apply(Operation("not", (BOOL,), BOOL), self.truth(operand), node=expr)
            case t.Unary(op, operand):
                return self._operate(expr, t.UNARY_NAMES[op], (operand,), (dtype,))
            case t.Compare():
                return self._chain(expr)
            case t.Logical(op, (first, *rest)):
                emit.note(Operation(op, (), dtype))
                texts = [self.converted(first, dtype).text] + [emit.lazy(self.converted, item, dtype) for item in rest]
                return emit.code(f"({f' {op} '.join(texts)})")
            case t.Conditional():
                emit.note(Operation("conditional", (), dtype))
                return self._conditional(expr, dtype)
            case t.Builtin():
                return self._builtin(expr, dtype)
            case t.MathCall():
                return self._math(expr, dtype)
            case t.MathConstant(name, module):
                return emit.constant(CONSTANTS[module][name])
            case t.Call():
                return self._call(expr)
            case t.Walrus(name, operand):
                return emit.code(f"(v_{name} := {self.converted(operand, dtype).text})")
            case t.MakeComplex(_, real, imag):
                return self._operate(expr, "complex", (real, imag), (dtype.part, dtype.part))
            case t.Extent(array, axis):
                return emit.code(f"extent({self.expr(array).text}, {self.expr(axis).text})")
            case t.Attribute(array, "ndim"):
                return emit.code(f"({self.expr(array).text}, {cast(ArrayType, self.type(array)).rank})[1]")
            case t.Attribute(operand, name):
                return self._operate(expr, name, (operand,), (self.dtype(operand),))
        return self.workgroup_expr(expr)

    def _array(self, expr: t.Expr, element: DType) -> Code:
        match expr:
            case t.Name(name):
                return self._name(name)
            case t.Index():
                return self._index(expr)
            case t.Slice(array, indices):
                self.emit.note(Operation("slice", (), element))
                return self.emit.code(f"sliced({', '.join([self.expr(array).text, *map(self._axis, indices)])})")
            case t.Conditional():
                return self._conditional(expr, ArrayType(element))
            case t.ArrayDisplay(elements):
                return self.emit.code(f"[{', '.join([self.converted(item, element).text for item in elements])}]")
            case t.ArrayRepeat(repeated, count):
                return self.emit.code(f"([{self.converted(repeated, element).text}] * {self.expr(count).text})")
        return self.workgroup_expr(expr)

    def workgroup_expr(self, expr: t.Expr) -> Code:
        """Translates an expression that only workgroup kernels have."""
        raise TypeError(f"not an expression outside a workgroup kernel: {expr!r}")

    def row_and_index(self, array: t.Expr, indices: tuple[t.Expr, ...]) -> tuple[str, str]:
        """The row that holds an element, and the index in it."""
        whole = self.expr(array).text
        *outer, last = [self.expr(index).text for index in indices]
        return whole + "".join(f"[{index}]" for index in outer), last

    @cached_property
    def _inputs(self) -> set[str]:
        """The parameters that always hold the caller's input. Empty if there are no gaps, as only they need it."""
        function = self.instance.function
        return input_names(self.checked.program, function) if function and self.emit.gaps else set()

    def _name(self, name: str) -> Code:
        if name in self.instance.local_names:
            return Code(f"v_{name}", is_input=name in self._inputs)
        value = self.emit.names[f"c_{name}"]
        return Code(f"c_{name}", None if isinstance(value, list) else value)

    def _index(self, expr: t.Index) -> Code:
        texts = [self.expr(expr.array).text] + [f"[{self.expr(index).text}]" for index in expr.indices]
        return self.emit.code("".join(texts))

    def _axis(self, index: t.Expr | t.Span) -> str:
        if isinstance(index, t.Expr):
            return self.expr(index).text
        parts = [self.expr(part).text if part else "None" for part in (index.start, index.stop, index.step)]
        return f"slice({', '.join(parts)})"

    def _operate(self, node: t.Expr, name: str, args: tuple[t.Expr, ...], dtypes: tuple[DType, ...]) -> Code:
        operands = [self.converted(arg, dtype) for arg, dtype in zip(args, dtypes, strict=True)]
        return self.emit.apply(Operation(name, dtypes, self.dtype(node)), *operands, node=node)

    def _conditional(self, expr: t.Conditional, result: Type) -> Code:
        test = self.truth(expr.test).text
        then, otherwise = [self.emit.lazy(self.converted, arm, result) for arm in (expr.then, expr.otherwise)]
        return self.emit.code(f"({then} if {test} else {otherwise})")

    def _chain(self, chain: t.Compare) -> Code:
        left = self.expr(chain.operands[0])
        if len(chain.ops) == 1:
            return self._link(chain, 0, left, "")
        kept = [self.temporary() for _ in chain.ops]
        links = [self._link(chain, 0, left, kept[0]).text]
        links += [self.emit.lazy(self._link, chain, n, Code(kept[n - 1]), kept[n]) for n in range(1, len(kept))]
        return self.emit.code(f"({' and '.join(links)})")

    def _link(self, chain: t.Compare, number: int, left: Code, keep_as: str) -> Code:
        a, b = (self.dtype(operand) for operand in chain.operands[number : number + 2])
        right = self.expr(chain.operands[number + 1])
        if keep_as:
            right = Code(f"({keep_as} := {right.text})")
        exact = promotion.is_whole(a) and promotion.is_whole(b)
        common = None if exact else promotion.promote(a, b)
        operands = self.convert(left, a, common or a), self.convert(right, b, common or b)
        op = Operation(chain.ops[number], (common or a, common or b), BOOL)
        return self.emit.apply(op, *operands, node=None if keep_as else chain)

    def _builtin(self, call: t.Builtin, dtype: DType) -> Code:
        first = call.args[0]
        if call.name == "len":
            return self.emit.code(f"len({self.expr(first).text})")
        if call.name == "round":
            return self._to_integer(call, dtype)
        if call.name == "abs":
            return self._operate(call, "abs", call.args, (self.dtype(first) if dtype.is_float else dtype,))
        op = Operation(call.name, (dtype, dtype), dtype)
        *front, last = [self.converted(arg, dtype) for arg in call.args]
        return self.emit.apply(op, reduce(lambda a, b: self.emit.apply(op, a, b), front), last, node=call)

    def _to_integer(self, call: t.Builtin | t.MathCall, dtype: DType) -> Code:
        source = self.dtype(call.args[0])
        if source.is_float:
            return self._operate(call, call.name, call.args, (source,))
        return self.converted(call.args[0], dtype)

    def _math(self, call: t.MathCall, dtype: DType) -> Code:
        if call.module == INTRINSICS_MODULE:
            return self._operate(call, call.name, call.args, INTRINSICS[call.name][:1])
        if dtype.is_integer:
            return self._to_integer(call, dtype)
        # A narrow float is held as the Float64 that it converts to, so only the other types need converting.
        dtypes = tuple(self.dtype(arg) if self.dtype(arg).is_float else FLOAT64 for arg in call.args)
        return self._operate(call, SYNONYMS.get(call.name, call.name), call.args, dtypes)

    def _call(self, call: t.Call) -> Code:
        callee = self.instance.callees[id(call)]
        texts = ["depth + 1"] if self.emit.metered else []
        for n, (param, arg) in enumerate(bind_arguments(call, self.checked.functions[call.function])):
            keyword = "" if n < len(call.args) else f"v_{param.name}="
            texts.append(keyword + self.converted(arg, param.type).text)
        return self.emit.code(self.call_text(call, self.refer(callee), texts))

    def call_text(self, call: t.Call, callee: str, arguments: list[str]) -> str:
        return f"{callee}({', '.join(arguments)})"
