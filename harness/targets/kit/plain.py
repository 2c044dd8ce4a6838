"""Writes a kernel as the compiler's own users would, for benchmarks: no cast or view that would only slow it."""

from __future__ import annotations

import typing

from ....oracles import promotion
from ....oracles import tree as t
from ....oracles.checker.instances import bind_arguments
from ....oracles.dtypes import BUILTIN_NAMES, DType, Type
from .idiom import call
from .statements import BodyWriter


class PlainWriter(BodyWriter):
    """A kernel of `Int64`, `Float64` and `Bool` keeps its operators as they are written."""

    def convert(self, written: t.Expr, source: Type, target: Type) -> t.Expr:
        if source is not target and source in BUILTIN_NAMES and target in BUILTIN_NAMES:
            return call(BUILTIN_NAMES[typing.cast(DType, target)], written)
        return super().convert(written, source, target)

    def promoted(self, expr: t.Expr, dtype: DType) -> t.Expr:
        is_implied = self.type(expr) is dtype or (self.type(expr) in BUILTIN_NAMES and dtype in BUILTIN_NAMES)
        return self.expr(expr) if is_implied else self.converted(expr, dtype)

    def unfolded(self, written: t.Expr, other: t.Expr, dtype: DType) -> t.Expr:
        return written

    def rounded(self, written: t.Expr) -> t.Expr:
        return written

    def call_site(self, site: t.Call) -> t.Expr:
        """Passes every argument by position, which is the fastest way."""
        callee = self.instance.callees[id(site)]
        function = typing.cast(t.Function, callee.function)
        given = {param.name: self.converted(arg, param.type) for param, arg in bind_arguments(site, function)}
        return call(self.scope.refer(callee), *[given.get(p.name) or self.scope.default(p) for p in function.params])

    def expr(self, expr: t.Expr) -> t.Expr:
        match expr:
            case t.Literal():
                return expr
            case t.Compare(ops, operands) if all(self.type(each) in BUILTIN_NAMES for each in operands):
                return t.Compare(ops, tuple([self.expr(each) for each in operands]))
        return self.cheapened(super().expr(expr))

    def cheapened(self, written: t.Expr) -> t.Expr:
        """Avoids the view that `a[i]` builds in `a[i][j]` and `len(a[i])`, and the list in `np.array([x, y])`."""
        match written:
            case t.Index(t.Index(array, outer), inner):
                return t.Index(array, outer + inner)
            case t.Call("len", (t.Index(array, indices),)):
                return t.Extent(array, t.Literal(len(indices)))
            case t.Call("np.array", (t.ArrayDisplay(items), dtype)):
                return call("np.array", t.TupleOf(items), dtype)
        return written


def with_single_indices(node: typing.Any) -> typing.Any:
    """Rewrites `a[i, j]` as `a[i][j]`, and `a.shape[1]` as `len(a[0])`, in the node but not in its children."""
    match node:
        case t.Index(array, (*outer, last)) if outer:
            return t.Index(with_single_indices(t.Index(array, tuple(outer))), (last,))
        case t.Extent(array, axis) if type(depth := promotion.literal_value(axis)) is int and depth >= 0:
            row = with_single_indices(t.Index(array, (t.Literal(0),) * depth)) if depth else array
            return t.Builtin("len", (row,))
    return node
