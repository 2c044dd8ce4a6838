"""Rewrites expressions so that the compiler infers for each the type that the kernel gives it.

Operators stay the compiler's own. All that is added is casts: on an operand that is promoted, and on a result that the
compiler makes wider by design. Comparisons of integers get none, since Python and NumPy both make them exact, unless
the idiom is `explicit`.
"""

from __future__ import annotations

import typing
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

from ....oracles import promotion
from ....oracles import tree as t
from ....oracles.checker import Instance
from ....oracles.checker.instances import bind_arguments
from ....oracles.cpython.operations import Operation, computation, helpers
from ....oracles.dtypes import BOOL, COMPLEX64, FLOAT64, INT64, UINT64, ArrayType, DType, Type
from ....oracles.gpunames import SUBGROUP_OPERATIONS, VOTES
from ....oracles.mathnames import CONSTANTS, INEXACT, PREDICATES, SYNONYMS
from ..base import Unsupported
from .idiom import call, type_name
from .scope import Scope


def has_effects(*nodes: t.Node) -> bool:
    return any(isinstance(node, t.Call | t.Walrus | t.Atomic | t.GpuCall) for root in nodes for node in t.walk(root))


class ExpressionWriter:
    def __init__(self, scope: Scope, instance: Instance) -> None:
        self.scope = scope
        self.idiom = scope.idiom
        self.instance = instance

    def type(self, expr: t.Expr) -> Type:
        return typing.cast(Type, self.instance.types[id(expr)])

    def dtype(self, expr: t.Expr) -> DType:
        return typing.cast(DType, self.instance.types[id(expr)])

    def rank(self, array: t.Expr) -> int:
        return typing.cast(ArrayType, self.type(array)).rank or 1

    def convert(self, written: t.Expr, source: Type, target: Type) -> t.Expr:
        if source is target or isinstance(source, ArrayType) or isinstance(target, ArrayType):
            return written
        if target is COMPLEX64 and not source.is_complex:
            written = self.convert(written, source, target.part)
        return self.idiom.cast(target, written, source)

    def converted(self, expr: t.Expr, target: Type) -> t.Expr:
        source, value = self.type(expr), promotion.literal_value(expr)
        if value is None or not isinstance(source, DType) or not isinstance(target, DType):
            return self.convert(self.expr(expr), source, target)
        # NumPy refuses a literal that its type does not hold.
        return self.idiom.number(computation(Operation("cast", (source,), target), helpers({}))(value), target)

    def promoted(self, expr: t.Expr, dtype: DType) -> t.Expr:
        """Rewrites an operand that Python itself would promote to `dtype`."""
        return self.converted(expr, dtype)

    def unfolded(self, written: t.Expr, other: t.Expr, dtype: DType) -> t.Expr:
        """Casts `written` if both operands are literals, which CPython would fold with its unbounded integers."""
        return self.idiom.cast(dtype, written) if _is_bare(written) and _is_bare(other) else written

    def rounded(self, written: t.Expr) -> t.Expr:
        return self.idiom.cast(INT64, written)

    def math_call(self, name: str, args: Sequence[t.Expr], dtype: DType) -> t.Expr:
        return self.idiom.function(name, *args, result=dtype)

    def extent(self, expr: t.Extent | t.Builtin) -> t.Expr:
        """Rewrites `a.shape[k]` or `len(a)`, and leaves it in the compiler's own type of counts."""
        if isinstance(expr, t.Builtin):
            return self.idiom.function("len", self.expr(expr.args[0]))
        axis = expr.axis
        if self.idiom.explicit:
            axis = t.Literal(int(self.scope.evaluate(axis, INT64).real) % self.rank(expr.array))
        return t.Extent(self.expr(expr.array), self.index(axis))

    def narrowed(self, name: str, written: t.Expr, dtype: DType) -> t.Expr:
        return written if self.idiom.keeps_type(name, dtype) else self.idiom.cast(dtype, written)

    def truth(self, expr: t.Expr) -> t.Expr:
        if isinstance(expr, t.Logical):
            return t.Logical(expr.op, tuple([self.truth(operand) for operand in expr.operands]))
        return self.converted(expr, BOOL) if self.idiom.explicit else self.expr(expr)

    def integer(self, expr: t.Expr) -> t.Expr:
        """Rewrites an index or a count, which keeps its own integer type. A Bool becomes an Int64."""
        return self.converted(expr, INT64 if self.dtype(expr).is_bool else self.dtype(expr))

    def index(self, expr: t.Expr) -> t.Expr:
        """Rewrites an index or an axis. A literal needs no cast there."""
        value = promotion.literal_value(expr)
        return t.Literal(value) if type(value) is int else self.integer(expr)

    def right_operand(self, op: str, right: t.Expr, result: DType) -> t.Expr:
        is_count = op in t.SHIFTS or (op == "**" and result.is_complex)
        # NumPy has no shift of a UInt64 by a signed count, or the reverse.
        keeps_its_type = is_count and promotion.promote(result, self.dtype(right))
        if keeps_its_type and not (op in t.SHIFTS and (self.idiom.explicit or self.dtype(right).is_bool)):
            return self.integer(right)
        # Numba raises to an integer power by multiplying, which rounds otherwise than `pow`.
        return self.converted(right, result) if op == "**" else self.promoted(right, result)

    def expr(self, expr: t.Expr) -> t.Expr:
        found = self.type(expr)
        match expr:
            case t.Name(name):
                return t.Name(self.scope.name(name))
            case t.Index(array, indices):
                element = t.Index(self.expr(array), tuple([self.index(index) for index in indices]))
                # A compiler that is told every type is not told that of an array which has no variable.
                is_untyped = self.idiom.explicit and t.contains(array, t.ArrayDisplay, t.ArrayRepeat)
                return self.idiom.cast(found, element) if is_untyped and isinstance(found, DType) else element
            case t.Slice(array, indices):
                return t.Slice(self.expr(array), tuple([self._axis(index) for index in indices]))
            case t.Conditional(test, then, otherwise):
                return t.Conditional(self.truth(test), self.converted(then, found), self.converted(otherwise, found))
            case t.Call():
                return self.call_site(expr)
            case t.GpuCall():
                return self._gpu_call(expr)
            case t.Atomic(op, array, indices, args):
                dtype, index = self.dtype(expr), _one_or_tuple([self.index(each) for each in indices])
                values = self._all_converted(args, dtype)
                return self.idiom.gpu_call(f"atomic_{op}", self.expr(array), index, *values, of=dtype)
            case t.Shared(dtype, shape):
                extents = _one_or_tuple([t.Literal(int(self.scope.evaluate(each, INT64).real)) for each in shape])
                return self.idiom.gpu_call("shared", extents, t.Name(type_name(dtype)), of=dtype)
        return self._local_array(expr, found.dtype) if isinstance(found, ArrayType) else self._scalar(expr, found)

    def _gpu_call(self, site: t.GpuCall) -> t.Expr:
        name, args = site.name, site.args
        if name == "barrier":
            return self.idiom.gpu_call(name)
        if name in VOTES:
            return self.idiom.gpu_call(name, self.converted(args[0], BOOL))
        if name in SUBGROUP_OPERATIONS:
            dtype = self.dtype(site)
            return self.idiom.gpu_call(name, self.converted(args[0], dtype), *map(self.index, args[1:]), of=dtype)
        axes = [t.Literal(int(self.scope.evaluate(axis, INT64).real)) for axis in args]
        return self.idiom.cast(INT64, self.idiom.gpu_call(name, *axes))

    def _axis(self, index: t.Expr | t.Span) -> t.Expr | t.Span:
        return t.map_children(index, self.index) if isinstance(index, t.Span) else self.index(index)

    def _scalar(self, expr: t.Expr, dtype: DType) -> t.Expr:
        match expr:
            case t.Literal() | t.Unary() if (value := promotion.literal_value(expr)) is not None:
                return self.idiom.number(value, dtype)
            case t.Binary("/", left, right) if self._divides_integers(left, right):
                return t.Binary("/", self.unfolded(self.expr(left), right, self.dtype(left)), self.expr(right))
            case t.Binary(op, left, right):
                # In C, a literal that is shifted has 32 bits.
                other = left if self.idiom.explicit and op in t.SHIFTS else right
                first = self.unfolded(self.promoted(left, dtype), other, dtype)
                return self.narrowed(op, t.Binary(op, first, self.right_operand(op, right, dtype)), dtype)
            case t.Unary("not", operand):
                return t.Unary("not", self.truth(operand))
            case t.Unary(op, operand):
                return self.narrowed(
                    op, t.Unary(op, self.unfolded(self.converted(operand, dtype), operand, dtype)), dtype
                )
            case t.Cast(_, operand):
                return self.converted(operand, dtype)
            case t.Compare():
                return self._chain(expr)
            case t.Logical(op, operands):
                return t.Logical(op, self._all_converted(operands, dtype))
            case t.Walrus(name, operand):
                return t.Walrus(self.scope.name(name), self.converted(operand, dtype))
            case t.Extent() | t.Builtin("len"):
                return self.convert(self.extent(expr), self.idiom.count_type, INT64)
            case t.Builtin():
                return self._builtin(expr, dtype)
            case t.MathCall():
                return self._math(expr, dtype)
            case t.MathConstant(name, module):
                return self.idiom.number(CONSTANTS[module][name], dtype)
            case t.MakeComplex(_, real, imag):
                made = self.idiom.function("complex", *self._all_converted((real, imag), dtype.part))
                return self.idiom.cast(dtype, made) if dtype is COMPLEX64 else made
            case t.Attribute(array, "ndim") if self.idiom.explicit:
                return self.idiom.number(self.rank(array), INT64)
            case t.Attribute(operand, name):
                return t.Attribute(self.expr(operand), name)
        raise TypeError(f"not a scalar expression: {expr!r}")

    def _divides_integers(self, left: t.Expr, right: t.Expr) -> bool:
        return not self.idiom.explicit and self.dtype(left).is_integer and self.dtype(right).is_integer

    def _all_converted(self, exprs: Sequence[t.Expr], dtype: DType) -> tuple[t.Expr, ...]:
        return tuple([self.converted(expr, dtype) for expr in exprs])

    def _local_array(self, expr: t.Expr, element: DType) -> t.Expr:
        dtype = t.Name(type_name(element))
        match expr:
            case t.ArrayDisplay(()):
                return call("np.empty", t.Literal(0), dtype)
            case t.ArrayDisplay(elements):
                return call("np.array", t.ArrayDisplay(self._all_converted(elements, element)), dtype)
            case t.ArrayRepeat(repeated, count):
                length = max(0, int(self.scope.evaluate(count, INT64).real))
                return call("np.full", t.Literal(length), self.converted(repeated, element), dtype)
        raise TypeError(f"not an array expression: {expr!r}")

    def _chain(self, chain: t.Compare) -> t.Expr:
        """Rewrites a chain of comparisons, splitting it only where an operand is compared at two types."""
        links = [self._compared_as(self.dtype(left), self.dtype(right)) for left, right in pairwise(chain.operands)]
        pieces: list[t.Expr] = []
        ops, operands = [], [self.promoted(chain.operands[0], links[0][0])]
        for n, (op, (left, right)) in enumerate(zip(chain.ops, links, strict=True)):
            if n and left is not links[n - 1][1]:
                if has_effects(chain.operands[n]):
                    raise Unsupported("an operand with side effects that a chain compares at two types")
                pieces.append(t.Compare(tuple(ops), tuple(operands)))
                ops, operands = [], [self.promoted(chain.operands[n], left)]
            ops.append(op)
            operands.append(self.promoted(chain.operands[n + 1], right))
        pieces.append(t.Compare(tuple(ops), tuple(operands)))
        return t.Logical("and", tuple(pieces)) if pieces[1:] else pieces[0]

    def _compared_as(self, left: DType, right: DType) -> tuple[DType, DType]:
        if promotion.is_whole(left) and promotion.is_whole(right) and not self.idiom.explicit:
            return left, right
        common = promotion.promote(left, right)
        if common is None and self.idiom.explicit:
            raise Unsupported("a comparison of a signed integer with a UInt64")
        return common or left, common or right

    def _builtin(self, builtin: t.Builtin, dtype: DType) -> t.Expr:
        name, first = builtin.name, builtin.args[0]
        if name == "round":
            return self._to_integer(first, partial(self.idiom.function, name))
        is_modulus = name == "abs" and self.dtype(first).is_complex
        operands = (self.expr(first),) if is_modulus else self._all_converted(builtin.args, dtype)
        while self.idiom.explicit and operands[2:]:
            operands = (self.idiom.function(name, *operands[:2]), *operands[2:])
        return self.narrowed(name, self.idiom.function(name, *operands), dtype)

    def _to_integer(self, operand: t.Expr, rounding: Callable[[t.Expr], t.Expr]) -> t.Expr:
        if self.idiom.explicit and not self.dtype(operand).is_float:
            return self.converted(operand, INT64)
        # Rounding gives an Int64, so of a UInt64 that it cannot hold it promises nothing.
        written = self.converted(operand, INT64) if self.dtype(operand) is UINT64 else self.integer(operand)
        return self.rounded(rounding(written))

    def _math(self, math: t.MathCall, dtype: DType) -> t.Expr:
        name, first = SYNONYMS.get(math.name, math.name), math.args[0]
        if dtype.is_integer:
            return self._to_integer(first, lambda operand: self.math_call(name, [operand], dtype))
        if name in PREDICATES:
            operand = self.dtype(first) if self.dtype(first).is_float else FLOAT64
            return self.math_call(name, [self.converted(first, operand)], dtype)
        if name in INEXACT or not all(self.dtype(arg).is_float for arg in math.args):
            args = [self.promoted(arg, FLOAT64) for arg in math.args]
            return self.convert(self.math_call(name, args, dtype), FLOAT64, dtype)
        return self.narrowed(name, self.math_call(name, self._all_converted(math.args, dtype), dtype), dtype)

    def call_site(self, site: t.Call) -> t.Expr:
        callee = self.instance.callees[id(site)]
        function = typing.cast(t.Function, callee.function)
        given = [(param, self.converted(arg, param.type)) for param, arg in bind_arguments(site, function)]
        passed = {param.name for param, _ in given} | self.scope.defaults(callee).keys()
        given += [(param, self.scope.default(param)) for param in function.params if param.name not in passed]
        keywords = [t.Keyword(self.scope.name(param.name), arg) for param, arg in given[len(site.args) :]]
        return t.Call(self.scope.refer(callee), tuple([arg for _, arg in given[: len(site.args)]]), tuple(keywords))


def _one_or_tuple(exprs: Sequence[t.Expr]) -> t.Expr:
    return t.TupleOf(tuple(exprs)) if exprs[1:] else exprs[0]


def _is_bare(expr: t.Expr) -> bool:
    return all(isinstance(node, t.Literal | t.Unary | t.Binary | t.Cast | t.MathConstant) for node in t.walk(expr))
