"""The baseline's expressions. An operand may run twice, or in C's order: the checksum shows if that matters."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import cast

from .....oracles import promotion
from .....oracles import tree as t
from .....oracles.checker import Instance
from .....oracles.checker.instances import bind_arguments
from .....oracles.dtypes import (
    BOOL,
    COMPLEX64,
    COMPLEX128,
    FLOAT16,
    FLOAT32,
    FLOAT64,
    INT64,
    UINT64,
    ArrayType,
    DType,
    Type,
)
from .....oracles.mathnames import CONSTANTS, PREDICATES, SYNONYMS

_NAMES = {BOOL: "bool", FLOAT16: "_Float16", FLOAT32: "float", FLOAT64: "double"}
_NAMES |= {COMPLEX64: "float complex", COMPLEX128: "double complex"}


def c_type(kind: Type | None) -> str:
    if isinstance(kind, ArrayType):
        return f"view{kind.rank}"
    return "void" if kind is None else _NAMES.get(kind) or f"{kind.numpy_name}_t"


def view(at: str, extents: list[str], steps: list[str]) -> str:
    return f"((view{len(extents)}){{(address)({at}), {{{', '.join(extents)}}}, {{{', '.join(steps)}}}}})"


def convert(code: str, source: Type, target: Type) -> str:
    if source is target or isinstance(source, ArrayType) or isinstance(target, ArrayType):
        return code
    if source.is_float and target.is_integer:
        limit = target.numpy_name.upper()
        return f"TO_INTEGER({c_type(target)}, {code}, {f'{limit}_MIN' if target.is_signed else 0}, {limit}_MAX)"
    return f"(({c_type(target)}){code})"


def binary(op: str, a: str, b: str, dtype: DType) -> str:
    suffix = "" if dtype.part is FLOAT64 else "f"
    sign = "SIGNED" if dtype.is_signed else "UNSIGNED"
    if dtype.is_complex:
        helpers = {"/": f"complex_div{suffix}", "**": f"complex_power{suffix}"}
    elif dtype.is_float:
        helpers = {"//": f"float_div{suffix}", "%": f"float_mod{suffix}", "**": f"pow{suffix}"}
    else:
        helpers = {"//": f"{sign}_DIV", "%": f"{sign}_MOD", "**": f"{'signed' if dtype.is_signed else 'integer'}_power"}
    if op in t.SHIFTS:
        return f"(({c_type(dtype)})SHIFT_{'LEFT' if op == '<<' else 'RIGHT'}({a}, {b}, {dtype.bits}))"
    return f"(({c_type(dtype)})({f'{helpers[op]}({a}, {b})' if op in helpers else f'{a} {op} {b}'}))"


def _literal(value: bool | int | float | complex) -> str:
    if isinstance(value, complex):
        return f"make_complex({_literal(value.real)}, {_literal(value.imag)})"
    if isinstance(value, float):
        return (
            f"({value!r})"
            if math.isfinite(value)
            else f"((double){value!r})".replace("inf", "INFINITY").replace("nan", "NAN")
        )
    if isinstance(value, bool):
        return str(value).lower()
    return "INT64_MIN" if value == INT64.min else f"({'UINT64_C' if value > INT64.max else 'INT64_C'}({value}))"


class Expressions:
    """Writes expressions as C. A local `x` becomes `v_x`, and a constant `c_x`. `refer` gives a function's C name."""

    def __init__(self, instance: Instance, top_level: Instance, refer: Callable[[Instance], str]) -> None:
        self.instance, self.top_level, self.refer = instance, top_level, refer
        self.declarations: list[str] = []

    def temporary(self, kind: Type, extent: str = "") -> str:
        name = f"t{len(self.declarations)}"
        self.declarations.append(f"{c_type(kind)} {name}{extent};")
        return name

    def type(self, expr: t.Expr) -> Type:
        return cast(Type, self.instance.types[id(expr)])

    def dtype(self, expr: t.Expr) -> DType:
        return cast(DType, self.type(expr))

    def converted(self, expr: t.Expr, target: Type) -> str:
        return convert(self.expr(expr), self.type(expr), target)

    def truth(self, expr: t.Expr) -> str:
        if isinstance(expr, t.Logical):
            return f"({(' && ' if expr.op == 'and' else ' || ').join(map(self.truth, expr.operands))})"
        return self.expr(expr)

    def operate(self, op: str, left: t.Expr, right: t.Expr, dtype: DType) -> str:
        keeps_its_type = op in t.SHIFTS or (op == "**" and dtype.is_complex)
        second = self.expr(right) if keeps_its_type else self.converted(right, dtype)
        return binary(op, self.converted(left, dtype), second, dtype)

    def expr(self, expr: t.Expr) -> str:
        dtype = self.dtype(expr)
        match expr:
            case t.Name(name):
                return f"v_{name}" if name in self.instance.local_names else f"c_{name}"
            case t.Literal() | t.Unary() if (value := promotion.literal_value(expr)) is not None:
                return _literal(value)
            case t.MathConstant(name, module):
                return _literal(CONSTANTS[module][name])
            case t.Binary(op, left, right):
                return self.operate(op, left, right, dtype)
            case t.Unary("not", operand):
                return f"(!{self.truth(operand)})"
            case t.Unary(op, operand):
                return f"(({c_type(dtype)}){op}{self.converted(operand, dtype)})"
            case t.Compare(ops, operands):
                return f"({' && '.join(map(self._comparison, ops, operands, operands[1:]))})"
            case t.Logical(_, operands) if dtype is BOOL:
                return self.truth(expr)
            case t.Logical(op, operands):
                *firsts, code = [self.converted(operand, dtype) for operand in operands]
                for first in reversed(firsts):
                    code = f"({first} ? {code} : {first})" if op == "and" else f"({first} ? {first} : {code})"
                return code
            case t.Conditional(test, then, otherwise):
                return f"({self.truth(test)} ? {self.converted(then, dtype)} : {self.converted(otherwise, dtype)})"
            case t.Walrus(name, value):
                return f"(v_{name} = {self.converted(value, dtype)})"
            case t.Cast(_, value):
                return self.converted(value, dtype)
            case t.MakeComplex(_, real, imag):
                parts = ", ".join(self.converted(part, dtype.part) for part in (real, imag))
                return f"make_complex{'f' * (dtype is COMPLEX64)}({parts})"
            case t.Attribute(array, "ndim"):
                return _literal(cast(ArrayType, self.type(array)).rank or 0)
            case t.Attribute(value, name):
                function = "conj" if name == "conjugate" else f"c{name}"
                return f"{function}{'f' * (dtype.part is FLOAT32)}({self.expr(value)})"
            case t.Extent(array, axis):
                rank = cast(ArrayType, self.type(array)).rank
                return f"{self.expr(array)}.n[({self.expr(axis)} + {rank}) % {rank}]"
            case t.Index():
                return self._index(expr)
            case t.Slice():
                return self._slice(expr)
            case t.Builtin() | t.MathCall():
                return self._library_call(expr, dtype)
            case t.Call():
                return self._call(expr)
            case t.ArrayDisplay() | t.ArrayRepeat():
                return self._local_array(expr)
        raise TypeError(f"not an expression: {expr!r}")

    def element(self, array: str, kind: ArrayType, indices: list[str]) -> str:
        at = " + ".join([f"{array}.at", *(f"{index} * {array}.step[{axis}]" for axis, index in enumerate(indices))])
        if rest := range(len(indices), kind.rank or 0):
            return view(at, [f"{array}.n[{axis}]" for axis in rest], [f"{array}.step[{axis}]" for axis in rest])
        return f"(*({c_type(kind.dtype)} *)({at}))"

    def _index(self, expr: t.Index) -> str:
        base, indices = expr.array, expr.indices
        while isinstance(base, t.Index):
            base, indices = base.array, base.indices + indices
        array = self.expr(base)
        codes = [self._position(index, f"{array}.n[{axis}]") for axis, index in enumerate(indices)]
        return self.element(array, cast(ArrayType, self.type(base)), codes)

    def _position(self, index: t.Expr, extent: str) -> str:
        code = self.converted(index, INT64)
        from_the_end = isinstance(value := promotion.literal_value(index), int) and value < 0
        return f"({extent} + {code})" if from_the_end else f"INDEX({code}, {extent})"

    def _slice(self, expr: t.Slice) -> str:
        """Narrows a copy of the array's view axis by axis, and then leaves out the axes that an integer indexed."""
        kind = cast(ArrayType, self.type(expr.array))
        whole, kept = self.temporary(kind), list(range(kind.rank or 0))
        steps = [f"{whole} = {self.expr(expr.array)};"]
        for axis, index in enumerate(expr.indices):
            extent, stride = f"{whole}.n[{axis}]", f"{whole}.step[{axis}]"
            if isinstance(index, t.Span):
                by = self.temporary(INT64)
                start = self._bound(index.start, f"{by} < 0 ? INT64_MAX : 0")
                stop = self._bound(index.stop, f"{by} < 0 ? INT64_MIN : INT64_MAX")
                steps.append(f"{by} = {self._bound(index.step, '1')};")
                steps.append(f"{whole}.at += cut(&{extent}, &{stride}, {start}, {stop}, {by});")
            else:
                steps.append(f"{whole}.at += {self._position(index, extent)} * {stride};")
                kept.remove(axis)
        extents, strides = ([f"{whole}.{field}[{axis}]" for axis in kept] for field in ("n", "step"))
        return f"({{ {' '.join(steps)} {view(f'{whole}.at', extents, strides)}; }})"

    def _bound(self, part: t.Expr | None, default: str) -> str:
        if part is None:
            return default
        return f"saturated({self.expr(part)})" if self.dtype(part) is UINT64 else self.converted(part, INT64)

    def _comparison(self, op: str, left: t.Expr, right: t.Expr) -> str:
        common = promotion.promote(self.dtype(left), self.dtype(right))
        a, b = (self.converted(side, common or self.dtype(side)) for side in (left, right))
        return f"{a} {op} {b}"

    def _library_call(self, call: t.Builtin | t.MathCall, dtype: DType) -> str:
        name, first = SYNONYMS.get(call.name, call.name), call.args[0]
        if name == "len":
            return f"{self.expr(first)}.n[0]"
        if name in ("min", "max"):
            kept, other = self.temporary(dtype), self.temporary(dtype)
            start, *rest = [self.converted(arg, dtype) for arg in call.args]
            order = "<" if name == "min" else ">"
            steps = [f"{other} = {arg}, {kept} = {other} {order} {kept} ? {other} : {kept}" for arg in rest]
            return f"({kept} = {start}, {', '.join(steps)})"
        if name == "abs" and dtype.is_integer:
            kept = self.temporary(dtype)
            return f"({kept} = {self.converted(first, dtype)}, ({c_type(dtype)})({kept} < 0 ? -{kept} : {kept}))"
        if name == "abs":
            return f"(({c_type(dtype)}){'cabs' if self.dtype(first).is_complex else 'fabs'}({self.expr(first)}))"
        if dtype.is_integer and not self.dtype(first).is_float:
            return self.converted(first, dtype)
        code = f"{'rint' if name == 'round' else name}({', '.join(self.converted(arg, FLOAT64) for arg in call.args)})"
        return f"({code} != 0)" if name in PREDICATES else convert(code, FLOAT64, dtype)

    def _call(self, call: t.Call) -> str:
        callee = self.instance.callees[id(call)]
        function = cast(t.Function, callee.function)
        given = {param.name: self.converted(arg, param.type) for param, arg in bind_arguments(call, function)}
        defaults = Expressions(self.top_level, self.top_level, self.refer)
        defaults.declarations = self.declarations
        args = [
            given.get(each.name) or defaults.converted(cast(t.Expr, each.default), each.type)
            for each in function.params
        ]
        return f"{self.refer(callee)}({', '.join(args)})"

    def _local_array(self, expr: t.ArrayDisplay | t.ArrayRepeat) -> str:
        dtype = cast(ArrayType, self.type(expr)).dtype
        count = str(len(expr.elements)) if isinstance(expr, t.ArrayDisplay) else self.expr(expr.count)
        items = self.temporary(dtype, f"[{count}]")
        if isinstance(expr, t.ArrayDisplay):
            fill = "".join(f"{items}[{n}] = {self.converted(item, dtype)}; " for n, item in enumerate(expr.elements))
        else:
            fill = f"for (int64_t k = 0; k < {count}; k++) {items}[k] = {self.converted(expr.element, dtype)}; "
        return f"({{ {fill}{view(items, [count], [str(dtype.size)])}; }})"
