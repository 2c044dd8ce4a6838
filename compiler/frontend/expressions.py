"""Lowers expressions, in Python's order of evaluation."""

import ast
from collections.abc import Sequence
from types import EllipsisType

from ..ir import dtypes
from ..ir.dtypes import Dtype, Order
from ..ir.nodes import Op, Region, Table
from ..ir.types import F64, FALSE, I64, TRUE, Operand, const, zero
from . import arrays, operators, slices
from .builtin_functions import call_builtin, call_dtype
from .conversions import cast, cast_operand, truth
from .frame import Frame, as_scalar
from .names import is_none, refuse_foreign
from .refusal import AlreadyReported, Refusal, unsupported
from .signatures import match_arguments
from .symbols import ArrayType, Builtin, Constant, Definition, Foreign, Symbol
from .values import Scalar, View, describe, integer_literal, promote, scalar

_SPECIAL_FLOATS = {sign + word for sign in ("", "+", "-") for word in ("inf", "infinity", "nan")}
_DTYPE_OF_TYPE = {dtype.type: dtype for dtype in dtypes.DTYPES if dtype.size == dtype.type.size}
Wanted = Dtype | ArrayType | None


class Expressions(Frame):
    def value(self, node: ast.expr, wanted: Wanted = None, may_be_kept: bool = True) -> Scalar | View:
        """Lower an expression. `wanted` and `may_be_kept` describe its receiver, and matter only for a new array."""
        if node in self.unit.rejected:
            raise AlreadyReported
        try:
            value = self._lower(node, wanted, may_be_kept)
        except Refusal as refusal:
            refusal.node = refusal.node or node
            raise
        self.context.note_dtype(value.dtype, self.unit, node)
        return value

    def scalar(self, node: ast.expr) -> Scalar:
        value = self.value(node)
        if isinstance(value, View):
            raise unsupported(node, "using a whole array as a number")
        return value

    def array(self, node: ast.expr, may_be_kept: bool = False) -> View:
        value = self.value(node, may_be_kept=may_be_kept)
        if isinstance(value, View):
            return value
        if isinstance(node, ast.Subscript):
            raise Refusal("PP300", "this is an element already: the array has no more axes", node)
        raise Refusal("PP100", f"expected an array, not {value.dtype}", node)

    def converted(self, node: ast.expr, wanted: Dtype | ArrayType) -> Scalar | View:
        value = self.value(node, wanted, may_be_kept=False)
        try:
            return self.coerce(value, wanted)
        except Refusal as refusal:
            refusal.node = node
            raise

    def test(self, node: ast.expr) -> Operand:
        """The truth of `node`, where its value is not asked for."""
        if not isinstance(node, ast.BoolOp):
            return truth(self.builder, self.scalar(node))
        result = self.test(node.values[0])
        for operand in node.values[1:]:

            def go_on(operand: ast.expr = operand) -> list[Operand]:
                return [self.test(operand)]

            if isinstance(node.op, ast.And):
                (result,) = self.builder.if_(result, go_on, lambda: [FALSE])
            else:
                (result,) = self.builder.if_(result, lambda: [TRUE], go_on)
        return result

    def _lower(self, node: ast.expr, wanted: Wanted, may_be_kept: bool) -> Scalar | View:
        match node:
            case ast.Name() if node.id in self.scope.locals:
                return self.read(node.id)
            case ast.Constant():
                return _literal(node, node.value)
            case ast.List():
                return self._local_array(node, 1, wanted, may_be_kept)
            case (
                ast.BinOp(left=ast.List() as display, op=ast.Mult(), right=count)
                | ast.BinOp(left=count, op=ast.Mult(), right=ast.List() as display)
            ):
                if len(display.elts) != 1:
                    raise unsupported(node, "repeating a list of several elements")
                return self._local_array(display, max(self.context.integer(self.scope, count), 0), wanted, may_be_kept)
            case ast.BinOp():
                return operators.binary(self.builder, node.op, self.scalar(node.left), self.scalar(node.right))
            case ast.Subscript():
                return self._subscript(node)
            case ast.Call():
                if result := self.call(node):
                    return result
                raise Refusal("PP100", "this function returns None, which is not a value")
            case ast.Compare():
                return scalar(dtypes.BOOL, self._chain(self.scalar(node.left), node.ops, node.comparators))
            case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=number)) if type(number) in (int, float):
                assert isinstance(number, (int, float))
                return _literal(node, -number)
            case ast.UnaryOp(op=ast.Not()):
                return scalar(dtypes.BOOL, self.builder.negate(self.test(node.operand)))
            case ast.UnaryOp():
                return operators.unary(self.builder, node.op, self.scalar(node.operand))
            case ast.BoolOp():
                return self._short_circuit(node)
            case ast.IfExp():
                return self._conditional(node, wanted, may_be_kept)
            case ast.NamedExpr():
                return self._walrus(node)
            case ast.Name() | ast.Attribute() if (symbol := self.scope.lookup(node)) is not None:
                return self._global(symbol, node)
            case ast.Attribute():
                return self._attribute(node)
        raise unsupported(node)

    def _global(self, symbol: Symbol, node: ast.expr) -> Scalar:
        if isinstance(symbol, Foreign):
            raise refuse_foreign(symbol, node)
        if not isinstance(symbol, Constant):
            raise unsupported(node, "using a function, type or module as a value")
        return self.constant(symbol)

    def constant(self, symbol: Constant) -> Scalar:
        return Scalar(symbol.dtype, symbol.parts or self.builder.call(symbol.function, (), symbol.dtype.parts))

    def _attribute(self, node: ast.Attribute) -> Scalar:
        owner = self.value(node.value)
        if isinstance(owner, View) and node.attr == "ndim":
            return scalar(dtypes.INT64, const(I64, owner.rank))
        if isinstance(owner, Scalar) and node.attr in ("real", "imag"):
            return scalar(_part_of(owner), owner.parts[node.attr == "imag"])
        raise unsupported(node, f"`.{node.attr}` of {describe(owner)}, used in this way,")

    def _walrus(self, node: ast.NamedExpr) -> Scalar:
        """Lower `name := value`. The result is the variable's value, after conversion."""
        if node.target.id not in self.scope.locals:
            raise Refusal("PP109", "a constant cannot assign")
        self.write(node.target.id, self.scalar(node.value))
        return as_scalar(self.read(node.target.id))

    def _chain(self, left: Scalar, comparisons: Sequence[ast.cmpop], operands: Sequence[ast.expr]) -> Operand:
        if isinstance(comparisons[0], (ast.Is, ast.IsNot, ast.In, ast.NotIn)):
            raise Refusal("PP900", "`is` and `in` are not supported by postc")
        right = self.scalar(operands[0])
        holds = operators.compare(self.builder, comparisons[0], left, right)
        if len(operands) == 1:
            return holds
        return self.builder.if_(holds, lambda: [self._chain(right, comparisons[1:], operands[1:])], lambda: [FALSE])[0]

    def _yielding(self, ops: list[Op], value: Scalar | View, dtype: Dtype) -> Region:
        """Close an arm that was lowered before the type in which the arms meet was known."""
        with self.into(ops):
            parts = (*value.parts, value.base) if isinstance(value, View) else cast(self.builder, value, dtype).parts
            self.builder.effect("yield", *parts)
        return Region((), tuple(ops))

    def _short_circuit(self, node: ast.BoolOp) -> Scalar:
        first = self.scalar(node.values[0])
        arms: list[tuple[list[Op], Scalar]] = []
        for operand in node.values[1:]:
            with self.into([]) as ops:
                arms.append((ops, self.scalar(operand)))
        dtype = promote([first, *(value for _, value in arms)])
        result = cast(self.builder, first, dtype)
        for ops, value in arms:
            regions = [self._yielding(ops, value, dtype), self._yielding([], result, dtype)]
            if isinstance(node.op, ast.Or):
                regions.reverse()
            result = Scalar(dtype, self.builder.compound("if", [truth(self.builder, result)], dtype.parts, *regions))
        return result

    def _conditional(self, node: ast.IfExp, wanted: Wanted, may_be_kept: bool) -> Scalar | View:
        condition = self.test(node.test)
        with self.into([]) as first_ops:
            first = self.value(node.body, wanted, may_be_kept)
        with self.into([]) as second_ops:
            second = self.value(node.orelse, wanted, may_be_kept)
        if isinstance(first, View):
            self.coerce(second, ArrayType(first.dtype, (None,) * first.rank))
            dtype, types = first.dtype, [part.type for part in (*first.parts, first.base)]
        else:
            dtype = promote((first, as_scalar(second)))
            types = dtype.parts
        regions = self._yielding(first_ops, first, dtype), self._yielding(second_ops, second, dtype)
        results = self.builder.compound("if", [condition], types, *regions)
        return View(dtype, results[:-1], results[-1]) if isinstance(first, View) else Scalar(dtype, results)

    def _local_array(self, display: ast.List, repeats: int, wanted: Wanted, may_be_kept: bool) -> View:
        if any(isinstance(element, ast.List) for element in display.elts):
            raise unsupported(display, "a nested list")
        if isinstance(wanted, ArrayType):
            dtype = wanted.dtype
            elements = [as_scalar(self.converted(element, dtype)) for element in display.elts]
        elif display.elts:
            elements = [self.scalar(element) for element in display.elts]
            dtype = promote(elements)
            elements = [cast(self.builder, element, dtype) for element in elements]
        else:
            raise Refusal("PP107", "an empty array needs an annotation")
        address = self.storage(dtype, len(elements) * repeats, may_be_kept)
        return arrays.fill(self.builder, address, dtype, elements, repeats)

    def _subscript(self, node: ast.Subscript) -> Scalar | View:
        base = node.value
        if isinstance(base, ast.Attribute) and base.attr == "shape":
            view, axis = self.array(base.value), self.context.integer(self.scope, node.slice)
            if not -view.rank <= axis < view.rank:
                raise Refusal("PP300", f"an array of rank {view.rank} has no axis {axis}")
            return scalar(dtypes.INT64, view.shape[axis])
        if self.unit.is_runtime and isinstance(table := self.scope.lookup(base), Table):
            index = cast_operand(self.builder, self.scalar(node.slice).operand, I64)
            return scalar(_DTYPE_OF_TYPE[table.type], self.builder.op("lookup", table.type, index, attr=table))
        return arrays.read(self.builder, self.place(node))

    def place(self, node: ast.Subscript) -> View:
        """The slice, the row or the element that `node` names."""
        # A slice outlives this expression, and its bounds may read the array that it is about to replace.
        whole = self.array(node.value, may_be_kept=slices.count_slices(node) > 0)
        index_nodes = slices.index_nodes(node)
        indices = [self._index(index) for index in index_nodes]
        if not 0 < len(indices) <= whole.rank:
            raise Refusal("PP300", f"{len(indices)} indices do not fit an array of rank {whole.rank}", node)
        view, kept = whole, list[slices.Axis]()
        for index, where in zip(indices, index_nodes, strict=True):
            if isinstance(index, slices.Span):
                failure = self.failure("step", "the step of a slice is 0", where)
                position, axis = slices.cut_first_axis(self.builder, view, index, failure)
                kept.append(axis)
            else:
                failure = self.failure("index", "index out of range", where)
                position = arrays.position_of(self.builder, view, index, failure)
            view = arrays.row(self.builder, view, position)
        return slices.with_axes(kept, view, whole.base) if kept else view

    def _index(self, node: ast.expr) -> Scalar | slices.Span:
        match node:
            case ast.Slice(lower=start, upper=stop, step=step):
                return slices.Span(self._bound(start), self._bound(stop), self._bound(step))
            case ast.Constant(value=None | EllipsisType()):
                raise unsupported(node, f"`{ast.unparse(node)}` as an index")
        return self.scalar(node)

    def _bound(self, node: ast.expr | None) -> Operand | None:
        return None if node is None or is_none(node) else slices.as_bound(self.builder, self.scalar(node))

    def call(self, node: ast.Call) -> Scalar | View | None:
        if node in self.unit.rejected:
            raise AlreadyReported
        symbol = self.scope.callee(node.func)
        if isinstance(symbol, Definition):
            return self._call_definition(symbol, node)
        if isinstance(node.func, ast.Subscript) and isinstance(self.scope.lookup(node.func.value), Definition):
            raise Refusal("PP302", "only Python can launch a kernel, and compiled code cannot", node)
        if symbol is None and isinstance(node.func, ast.Attribute):
            return self._call_method(node, node.func)
        if not isinstance(symbol, (Builtin, Dtype)):
            self.value(node.func)
            raise Refusal("PP502", "this is not a function", node.func)
        if node.keywords:
            raise Refusal("PP108", "casts, builtins and math functions take no keywords", node.keywords[0])
        match symbol, node.args:
            case Builtin("len"), [array]:
                return scalar(dtypes.INT64, self.array(array).shape[0])
            case Builtin("len"), _:
                raise Refusal("PP108", "`len` takes one argument", node)
            case Dtype(order=Order.FLOAT), [ast.Constant(value=str(text))] if text.lower() in _SPECIAL_FLOATS:
                return cast(self.builder, scalar(dtypes.FLOAT64, const(F64, float(text))), symbol)
        args = [self.scalar(arg) for arg in node.args]
        if isinstance(symbol, Dtype):
            return call_dtype(self.builder, symbol, args)
        return call_builtin(self.builder, symbol.name, args)

    def _call_method(self, node: ast.Call, method: ast.Attribute) -> Scalar:
        owner = self.value(method.value)
        if method.attr != "conjugate" or node.args or node.keywords or isinstance(owner, View):
            raise unsupported(node, f"the method `{method.attr}` of {describe(owner)}")
        _part_of(owner)
        return Scalar(owner.dtype, (owner.parts[0], self.builder.unary("neg", owner.parts[1])))

    def _call_definition(self, definition: Definition, node: ast.Call) -> Scalar | None:
        signature = self.context.signature(definition)
        if signature is None:
            raise AlreadyReported
        if signature.is_workgroup:
            message = f"`{definition.name}` is a `@gpu.kernel`, which only Python can launch; call a helper instead"
            raise Refusal("PP302", message, node)
        given = {
            formal.name: self.converted(argument, formal.type)
            for formal, argument in match_arguments(definition.name, signature.formals, node)
        }
        for formal in signature.formals:
            if formal.default and formal.name not in given:
                given[formal.name] = self.constant(formal.default)
        args = [given[formal.name] for formal in signature.formals]
        name = self.context.specialize(definition, tuple(arg.rank if isinstance(arg, View) else 0 for arg in args))
        result = signature.result
        parts = self.builder.call(name, [part for arg in args for part in arg.parts], result.parts if result else ())
        return Scalar(result, parts) if result else None


def _part_of(value: Scalar) -> Dtype:
    if value.dtype.order is not Order.COMPLEX:
        raise Refusal("PP100", f"expected a complex number, not {value.dtype}")
    return dtypes.PART_OF_COMPLEX[value.dtype]


def _literal(node: ast.expr, value: object) -> Scalar:
    match value:
        case bool():
            return scalar(dtypes.BOOL, TRUE if value else FALSE)
        case int():
            return integer_literal(value)
        case float():
            return scalar(dtypes.FLOAT64, const(F64, value))
        case complex():
            return Scalar(dtypes.COMPLEX128, (zero(F64), const(F64, value.imag)))
        case str() | bytes():
            raise unsupported(node, "a string")
    raise Refusal("PP100", f"`{value}` is not a number")
