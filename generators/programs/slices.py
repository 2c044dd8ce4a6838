"""Statements on slices: views that are read, stored through, rebound, passed on, and that overlap one another."""

from __future__ import annotations

from ...oracles import tree as t
from ...oracles.dtypes import INT64
from ..features import vocabulary as feat
from .calls import call_on, may_call
from .delivery import close_block, deliver
from .expressions import condition, element, has_element, length, some_array
from .loops import affordable, some_dim, sweep
from .scope import Array, Dim, Scope
from .spans import some_slice
from .statements import array_value, combined, declare, local_dim, new_local_array, observe
from .sweeps import current_element, simple_body, term_with


def _source(scope: Scope, *, writable: bool = False) -> tuple[list[t.Stmt], Array | None]:
    """An array to slice, after the statement that makes it if it is a new local one."""
    array = None if scope.choices.chance(0.15) else some_array(scope, writable=writable)
    if array and scope.choices.chance(0.5):
        array = max((each for each in scope.arrays() if each.writable >= writable), key=lambda each: len(each.dims))
    if array or not scope.allows(feat.Array.LOCAL) or not (dim := local_dim(scope)):
        return [], array
    array, made = new_local_array(scope, scope.some_type(), dim)
    # Its elements are made to differ, or one slice of it would be as good as another.
    return [made, *_stores(scope, array)], array


def _bind(scope: Scope, array: Array) -> tuple[Array, t.Stmt]:
    """A new variable that holds a slice of the array."""
    value, dims = some_slice(scope, array)
    view = scope.new_array(array.dtype, dims, writable=array.writable)
    return view, t.Assign((view.node,), value)


def _stores(scope: Scope, view: Array) -> list[t.Stmt]:
    """A loop that changes each element by something that depends on its position."""
    if not (view.writable and affordable(scope, view.dims) and scope.allows(feat.store(view.dtype))):
        return []

    def body(inner: Scope) -> t.Block:
        counter = inner.own_scalars[0]
        position = term_with(inner, t.Cast(view.dtype, counter.node), view.dtype)
        return (combined(inner, current_element(inner, view), view.dtype, position), *close_block(inner))

    return [sweep(scope, view.dims, body)]


def _each_element(scope: Scope, value: t.Expr, array: Array, dims: tuple[Dim, ...]) -> t.Stmt:
    """`for` loops that send each element of `value`, a view of `array` with these axes, to an output."""
    inner, name = scope.loop(dims[0].longest), scope.program.names.new("e")
    item = t.Name(name)
    body = _each_element(inner, item, array, dims[1:]) if dims[1:] else deliver(inner, item, array.dtype)
    return t.ForEach(name, value, (body,))


def _may_iterate(scope: Scope, dims: tuple[Dim, ...]) -> bool:
    has_rows = len(dims) == 1 or scope.allows(feat.Array.ROW)
    return has_rows and affordable(scope, dims) and scope.allows(feat.Flow.FOR_EACH)


def _uses(scope: Scope, view: Array) -> list[t.Stmt]:
    """Statements that show an extent of the view and its elements, and may store through it."""
    choices = scope.choices
    made = [observe(scope, length(scope, choices.pick(view.dims)), INT64)]
    if choices.chance(0.5):
        made += _stores(scope, view)
    if choices.chance(0.2) and may_call(scope) and scope.allows(feat.Call.HELPER) and scope.allows(feat.Call.VIEW):
        made.append(declare(scope, view.dtype, call_on(scope, view))[1])
    elif choices.chance(0.3) and _may_iterate(scope, view.dims):
        made.append(_each_element(scope, view.node, view, view.dims))
    elif affordable(scope, view.dims):
        made.append(sweep(scope, view.dims, lambda inner: (deliver(inner, current_element(inner, view), view.dtype),)))
    if has_element(scope, view):
        made.append(observe(scope, element(scope, view), view.dtype))
    return made


def bound_slice(scope: Scope) -> list[t.Stmt] | None:
    before, array = _source(scope)
    if array is None:
        return None
    view, start = _bind(scope, array)
    return [*before, start, *_uses(scope, view)]


def unnamed_slice(scope: Scope) -> list[t.Stmt] | None:
    """A slice that is iterated or measured where it stands."""
    before, array = _source(scope)
    if array is None:
        return None
    value, dims = some_slice(scope, array)
    if _may_iterate(scope, dims) and scope.choices.chance(0.7):
        return [*before, _each_element(scope, value, array, dims)]
    axis = scope.choices.between(-len(dims), len(dims) - 1) if scope.allows(feat.Array.SHAPE) else 0
    return [*before, observe(scope, t.Extent(value, t.Literal(axis)) if axis else t.Builtin("len", (value,)), INT64)]


def sliding_window(scope: Scope) -> list[t.Stmt] | None:
    """A loop over an axis that takes a slice in each iteration, mostly at its counter."""
    before, array = _source(scope)
    if array is None or not affordable(scope, array.dims[:1]):
        return before or None

    def body(inner: Scope) -> t.Block:
        view, start = _bind(inner, array)
        return simple_body(inner, start, *_uses(inner, view))

    return [*before, sweep(scope, array.dims[:1], body)]


def rebound_slice(scope: Scope) -> list[t.Stmt] | None:
    """A variable that a branch or a loop rebinds to a slice of itself, or of the array that it came from."""
    choices, (before, array) = scope.choices, _source(scope)
    if array is None:
        return None
    # The variable's lengths change, so it joins the scope only afterwards, and until then nothing may index by them.
    dims = tuple(Dim(0, max(dim.longest, 1)) for dim in array.dims)
    view = Array(scope.program.names.new("b"), array.dtype, dims, array.writable)

    def rebinding(inner: Scope) -> t.Block:
        value = some_slice(inner, array if choices.chance(0.25) else view, keeps_rank=True)[0]
        if choices.chance(0.2) and scope.allows(feat.Rule.ARRAY_CHOICE) and scope.allows(feat.Flow.CONDITIONAL):
            value = t.Conditional(condition(inner, 1), value, view.node)
        return (t.Assign((view.node,), value), *close_block(inner))

    def branch(inner: Scope) -> t.Block:
        return (t.If(condition(inner, 1), rebinding(inner.branch())), *close_block(inner))

    count = choices.between(1, 3)
    change = branch if choices.chance(0.5) and scope.allows(feat.Flow.IF) else rebinding
    if choices.chance(0.6) and affordable(scope, (Dim(count, count),)):
        changes = (sweep(scope, (Dim(count, count),), change),)
    else:
        changes = change(scope.branch())
    scope.own_arrays.append(view)
    return [*before, t.Assign((view.node,), array.node), *changes, *_uses(scope, view)]


def overlapping_slices(scope: Scope) -> list[t.Stmt] | None:
    """A loop that stores to one slice of an array what it reads from another."""
    before, array = _source(scope, writable=True)
    if array is None or not scope.allows(feat.op("min", INT64)):
        return before or None
    (target, first), (source, second) = _bind(scope, array), _bind(scope, array)
    made = [*before, first, second]
    if len(target.dims) != len(source.dims) or not affordable(scope, target.dims):
        return made + _uses(scope, target) + _uses(scope, source)
    counters = [scope.program.names.new("i") for _ in target.dims]
    inner = scope
    for dim in target.dims:
        inner = inner.loop(dim.longest)
    place, value = (t.Index(view.node, tuple(map(t.Name, counters))) for view in (target, source))
    loop = (t.Assign((place,), term_with(inner, value, array.dtype)), *close_block(inner))
    for counter, *dims in reversed(list(zip(counters, target.dims, source.dims, strict=True))):
        loop = (t.ForRange(counter, (t.Builtin("min", tuple(length(scope, dim) for dim in dims)),), loop),)
    return [*made, *loop]


def kept_slice(scope: Scope) -> list[t.Stmt] | None:
    """A slice that outlives the iteration which made its local array, and is read after the next array is made."""
    dtype, dim, iterations = scope.some_type(), local_dim(scope), some_dim(scope)
    if not (dim and iterations and affordable(scope, (dim, iterations)) and scope.allows(feat.Flow.FOR_EACH)):
        return None
    kept = Array(scope.program.names.new("b"), dtype, (Dim(0, dim.longest),), writable=True)

    def body(inner: Scope) -> t.Block:
        fresh, made = new_local_array(inner, dtype, dim)
        stores, reads = _stores(inner, fresh), _each_element(inner, kept.node, kept, kept.dims)
        return simple_body(inner, made, *stores, reads, t.Assign((kept.node,), some_slice(inner, fresh)[0]))

    return [t.Assign((kept.node,), array_value(scope, dtype, dim.longest)), sweep(scope, (iterations,), body)]
