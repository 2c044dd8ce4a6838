"""Slice expressions. Bounds are clamped, so any is valid: what must be known is how long the result can be."""

from __future__ import annotations

from typing import Any

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, INT64, UINT64, DType
from ...oracles.promotion import is_whole, literal_value
from ..features import vocabulary as feat
from .constants import literal
from .expressions import bounded, convert, index, length, weak_operand
from .scope import Array, Dim, Scope

_STEPS = (2, -1, -1, -2, 3, -3, 1)
_FAR = (100, -100, 2**31, 2**32 + 1, -(2**32), INT64.max, INT64.min)


def some_slice(scope: Scope, array: Array, *, keeps_rank: bool = False) -> tuple[t.Expr, tuple[Dim, ...]]:
    """A slice of the array, or a slice of such a slice, with its axes."""
    value, dims = _slice_of(scope, array.node, array.dims, keeps_rank)
    return _slice_of(scope, value, dims, keeps_rank) if scope.choices.chance(0.2) else (value, dims)


def _slice_of(scope: Scope, array: t.Expr, dims: tuple[Dim, ...], keeps_rank: bool) -> tuple[t.Expr, tuple[Dim, ...]]:
    choices = scope.choices
    count = len(dims) - choices.below(len(dims)) if scope.allows(feat.Array.TUPLE_INDEX) else 1
    surely_sliced = choices.below(count)
    indices: list[t.Expr | t.Span] = []
    kept = []
    for axis, dim in enumerate(dims[:count]):
        may_index = axis != surely_sliced and not keeps_rank and _is_held(scope, dim) and scope.least(dim)
        if may_index and choices.chance(0.6):
            indices.append(index(scope, dim))
        else:
            span, left = _span(scope, dim)
            indices.append(span)
            kept.append(left)
    scope.spend()
    return t.Slice(array, tuple(indices)), (*kept, *dims[count:])


def _is_held(scope: Scope, dim: Dim) -> bool:
    """Whether some variable has this axis, so that its length can be written."""
    return any(dim in array.dims for array in scope.arrays())


def _span(scope: Scope, dim: Dim) -> tuple[t.Span, Dim]:
    choices = scope.choices
    counters = [counter for counter in scope.loops if counter and counter.dim is dim]
    if counters and choices.chance(0.6):
        return _window(scope, t.Name(choices.pick(counters).name)), Dim(1, max(dim.longest, 2))
    start, stop = (_bound(scope, dim, is_stop) if choices.chance(0.6) else None for is_stop in (False, True))
    step = _step(scope) if choices.chance(0.5) and scope.allows(feat.Array.SLICE_STEP) else None
    # Bounds are drawn for a rising slice. Most falling ones would be empty unless they were exchanged.
    if step and (literal_value(step) or 0).real < 0 and not choices.chance(0.1):
        start, stop = stop, start
    span = t.Span(start, stop, step)
    return span, _axis_left(scope, dim, span)


def _window(scope: Scope, counter: t.Name) -> t.Span:
    """A span that starts or ends at a loop's counter, and has that element at least."""
    after = t.Binary("+", counter, t.Literal(scope.choices.between(1, 3)))
    windows = [t.Span(counter), t.Span(None, after), t.Span(counter, after)]
    if scope.allows(feat.Array.SLICE_STEP):
        windows.append(t.Span(counter, None, t.Literal(scope.choices.pick(_STEPS))))
    return scope.choices.pick(windows)


def _axis_left(scope: Scope, dim: Dim, span: t.Span) -> Dim:
    """The axis that the span leaves. It is `dim` itself if that is sure to be as long."""
    parts = (span.start, span.stop, span.step)
    numbers: list[Any] = [part and literal_value(part) for part in parts]
    if any(part and number is None for part, number in zip(parts, numbers, strict=True)):
        return Dim(0, max(dim.longest, 1))
    if numbers in ([None, None, None], [None, None, 1], [None, None, -1]):
        return dim
    least = scope.least(dim)
    lengths = [len(range(size)[slice(*numbers)]) for size in range(least, max(least, dim.longest) + 1)]
    # A long call goes past `longest`, so only a fixed axis leaves a fixed one.
    return Dim(min(lengths), max(*lengths, min(lengths) + (not dim.is_fixed), 1))


def _bound(scope: Scope, dim: Dim, is_stop: bool) -> t.Expr:
    choices, reach = scope.choices, min(dim.longest, 9) + 2
    roll = choices.fraction()
    if roll < 0.35:
        return t.Literal(-choices.between(1, 2) if is_stop else choices.between(1, 2))
    if roll < 0.5:
        return t.Literal(choices.between(-reach, reach))
    if roll < 0.6 and _is_held(scope, dim):
        scope.spend()
        return t.Binary(choices.pick(("-", "//")), length(scope, dim), t.Literal(2))
    if roll < 0.85:
        dtype = _bound_type(scope)
        value = bounded(scope, 2 * reach + 1 if dtype.is_signed else reach + 1)
        return convert(t.Binary("-", value, t.Literal(reach)) if dtype.is_signed else value, INT64, dtype)
    return weak_operand(scope, _bound_type(scope), 0) if roll < 0.93 else _far(scope)


def _step(scope: Scope) -> t.Expr:
    """A step, which is never 0."""
    choices = scope.choices
    roll = choices.fraction()
    if roll < 0.6:
        return t.Literal(choices.pick(_STEPS))
    if roll < 0.85:
        scope.spend(2)
        return t.Binary("-", t.Binary("*", bounded(scope, 4), t.Literal(2)), t.Literal(3))
    dtype = _bound_type(scope)
    if roll < 0.95 and dtype is not BOOL and scope.allows(feat.op("or", dtype)):
        scope.spend()
        return t.Binary("|", weak_operand(scope, dtype, 0), literal(1, dtype))
    return _far(scope)


def _far(scope: Scope) -> t.Expr:
    """A constant that is past either end of any axis, and that a narrower or a signed type would wrap."""
    if scope.choices.chance(0.4) and UINT64 in scope.policy.partners and scope.allows(feat.Rule.SLICE_CONVERSION):
        return literal(scope.choices.pick((UINT64.max, 2**63)), UINT64)
    return t.Literal(scope.choices.pick(_FAR))


def _bound_type(scope: Scope) -> DType:
    if not (scope.choices.chance(0.6) and scope.allows(feat.Rule.SLICE_CONVERSION)):
        return INT64
    return scope.choices.pick([dtype for dtype in scope.policy.partners if is_whole(dtype)] or [INT64])
