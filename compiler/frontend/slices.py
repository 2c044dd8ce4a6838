"""Slices: `start:stop:step` on one axis, with NumPy's clamping, and the view that several axes make."""

import ast
from collections.abc import Sequence
from typing import NamedTuple

from ..ir import dtypes
from ..ir.builder import Builder
from ..ir.dtypes import Order
from ..ir.nodes import Failure
from ..ir.types import I64, U64, Operand, const, zero
from .conversions import cast_operand
from .refusal import Refusal
from .values import Scalar, View


class Span(NamedTuple):
    """`start:stop:step`, each an Int64, or None if it is left out."""

    start: Operand | None
    stop: Operand | None
    step: Operand | None


class Axis(NamedTuple):
    extent: Operand
    stride: Operand


def index_nodes(node: ast.Subscript) -> list[ast.expr]:
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def count_slices(node: ast.Subscript) -> int:
    return sum(isinstance(index, ast.Slice) for index in index_nodes(node))


def as_bound(builder: Builder, value: Scalar) -> Operand:
    """A start, stop or step as an Int64. A UInt64 that does not fit is past every extent, so it saturates."""
    if value.dtype.order > Order.INTEGER:
        raise Refusal("PP100", f"the bounds and the step of a slice must be integers, not {value.dtype}")
    bound = cast_operand(builder, value.operand, I64)
    if value.dtype is dtypes.UINT64:
        return builder.select(builder.binary("lt", bound, 0), const(I64, I64.max), bound)
    return bound


def cut_first_axis(builder: Builder, view: View, span: Span, failure: Failure | None) -> tuple[Operand, Axis]:
    """The position at which `span` starts, and the axis that it leaves. With a `failure`, the step is checked.

    If that axis is empty the position may be no element's, and is never used in an access.
    """
    op, select, extent = builder.binary, builder.select, view.shape[0]
    step = span.step or const(I64, 1)
    if failure and span.step:
        builder.exit_if(op("eq", step, 0), "fail", attr=failure)
    falling = op("lt", step, 0)
    # Rising, a bound lies in [0, extent]. Falling, it lies in [-1, extent - 1].
    lowest = select(falling, const(I64, -1), zero(I64))
    highest = op("add", extent, lowest)

    def clamped(bound: Operand) -> Operand:
        from_end = op("add", bound, extent)
        if_negative = select(op("lt", from_end, lowest), lowest, from_end)
        return select(op("lt", bound, 0), if_negative, select(op("lt", highest, bound), highest, bound))

    start = clamped(span.start) if span.start else select(falling, highest, lowest)
    stop = clamped(span.stop) if span.stop else select(falling, lowest, highest)
    length, stride = trip_count(builder, start, stop, step), view.strides[0]
    if span.step:
        # A step past the end is never taken. Left out, it cannot make a stride that overflows or leaves the array.
        stride = select(op("lt", length, 2), stride, op("mul", stride, step))
    return start, Axis(length, stride)


def with_axes(axes: Sequence[Axis], rest: View, base: Operand) -> View:
    """The view whose first axes are `axes`, and whose others are those of `rest`. It is a slice of `base`."""
    extents, strides = zip(*axes, strict=True)
    return View(rest.dtype, (rest.address, *extents, *rest.shape, *strides, *rest.strides), base)


def trip_count(builder: Builder, start: Operand, stop: Operand, step: Operand) -> Operand:
    """Emit the length of a `range`, unsigned since `stop - start` may overflow, and capped at 2**63 - 1."""
    op, select = builder.binary, builder.select
    rising = op("lt", zero(I64), step)
    low, high = select(rising, start, stop), select(rising, stop, start)
    stride = cast_operand(builder, select(rising, step, op("sub", zero(I64), step)), U64)
    span = cast_operand(builder, op("sub", op("sub", high, low), 1), U64)
    count = cast_operand(builder, op("add", op("floordiv", span, stride), 1), I64)
    return select(op("lt", low, high), select(op("lt", count, 0), const(I64, I64.max), count), zero(I64))
