"""Loops of every form. Each has a bound on its iterations that no input can change."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from ...oracles import tree as t
from ...oracles.dtypes import INT64
from ..features import vocabulary as feat
from .constants import literal
from .expressions import bounded, condition, integer, length, operation, some_array, variable
from .scope import Counter, Dim, Scalar, Scope
from .statements import conditional_break, declare, inner_block, update

Body = Callable[[Scope], t.Block]


def _orelse(scope: Scope, likely: bool) -> t.Block:
    wanted = scope.choices.chance(0.5 if likely else 0.05) and scope.allows(feat.Flow.LOOP_ELSE)
    return inner_block(scope.branch()) if wanted else ()


def _body_and_else(scope: Scope, inner: Scope, first: Sequence[t.Stmt] = ()) -> tuple[t.Block, t.Block]:
    leaves = scope.choices.chance(0.2) and scope.allows(feat.Flow.BREAK)
    return inner_block(inner, [*first, *((conditional_break(inner) or ()) if leaves else ())]), _orelse(scope, leaves)


def counting(scope: Scope, dim: Dim, low: int = 0, slack: int = 0) -> tuple[str, Scope]:
    """The name of a new counter over an axis, and the scope of its loop's body."""
    name = scope.program.names.new("i")
    inner = scope.loop(dim.longest, Counter(name, dim, low, slack))
    inner.own_scalars.append(Scalar(name, INT64, assignable=False))
    scope.spend()
    return name, inner


def _less(value: t.Expr, amount: int) -> t.Expr:
    return t.Binary("-", value, t.Literal(amount)) if amount else value


def sweep(scope: Scope, dims: Sequence[Dim], body: Body, low: int = 0, slack: int = 0) -> t.Stmt:
    """Nested loops that visit each position of these axes once, but for `low` at the start and `slack` at the end."""
    size = length(scope, dims[0])
    name, inner = counting(scope, dims[0], low, slack)
    if scope.choices.chance(0.15):
        args = (_less(size, slack + 1), t.Literal(low - 1), t.Literal(-1))
    else:
        args = (t.Literal(low), _less(size, slack)) if low else (_less(size, slack),)
    return t.ForRange(name, args, (sweep(inner, dims[1:], body, low, slack),) if dims[1:] else body(inner))


def affordable(scope: Scope, dims: Sequence[Dim]) -> bool:
    return scope.affords(math.prod(dim.longest for dim in dims)) and scope.allows(feat.Flow.FOR_RANGE)


def some_dim(scope: Scope) -> Dim | None:
    """An axis to loop over: of an array if there is one, and preferably not one that is being looped over."""
    array = some_array(scope)
    if array is None or scope.choices.chance(0.1):
        count = scope.choices.pick((2, 1, 3, 4, 5, 6, 7, 8, 9))
        dim = Dim(count, count)
    else:
        dim = scope.choices.pick([dim for dim in array.dims if dim not in scope.known_lengths] or array.dims)
    return dim if scope.affords(dim.longest) else None


def axis_loop(scope: Scope) -> list[t.Stmt] | None:
    choices, dim = scope.choices, some_dim(scope)
    if dim is None:
        return None
    size = length(scope, dim)
    outer = [counter for counter in scope.loops if counter]
    forms: list[tuple[t.Expr, ...]] = [
        *[(size,)] * 4,
        (t.Literal(choices.below(3)), size, t.Literal(choices.between(1, 3))),
        (_less(size, 1), t.Literal(-1), t.Literal(-choices.between(1, 2))),
        *[(t.Name(counter.name), size) for counter in outer],
        *[(t.Name(counter.name),) for counter in outer if counter.dim is dim],
    ]
    args = (bounded(scope, 2), size, t.Binary("+", bounded(scope, 2), t.Literal(1))) if choices.chance(0.1) else None
    name, inner = counting(scope, dim)
    return [t.ForRange(name, args or choices.pick(forms), *_body_and_else(scope, inner))]


def _run_time_range(scope: Scope) -> tuple[list[t.Stmt], tuple[t.Expr, ...]]:
    """The arguments of a range of at most 8 values, and statements to go before it."""
    choices = scope.choices
    form = choices.below(6)
    if form == 0:
        return [], (bounded(scope, 8),)
    if form == 1:
        step = t.Logical("or", (t.Binary("-", bounded(scope, 5), t.Literal(2)), t.Literal(1)))
        return [], (_less(bounded(scope, 8), 3), _less(bounded(scope, 8), 3), step)
    if form == 2:
        # The counter overflows on the step after the last.
        return [], (integer(scope), integer(scope), t.Literal(choices.pick((2**62, -(2**62), INT64.max, INT64.min))))
    if form == 3:
        return [], (bounded(scope, 8), bounded(scope, 8), t.Binary("|", integer(scope), t.Literal(1)))
    # The body may change this variable, and the range must not notice.
    start, first = declare(scope, INT64, bounded(scope, 8) if form == 4 else integer(scope))
    if form == 4:
        return [first], (start.node,)
    step = choices.pick((1, -1, 2, -2, 3))
    return [first], (start.node, t.Binary("+", start.node, t.Literal(step * choices.between(1, 4))), t.Literal(step))


def range_loop(scope: Scope) -> list[t.Stmt] | None:
    """A range with run-time bounds. Its variable may be changed in the body, and read after the loop."""
    if not scope.affords(8):
        return None
    before, args = _run_time_range(scope)
    inner = scope.loop(8)
    counter = Scalar(scope.program.names.new("i"), INT64, assignable=scope.choices.chance(0.3), unread=True)
    if scope.choices.chance(0.4):
        before.append(t.Assign((counter.node,), t.Literal(-1)))
        counter.always_output = True
        scope.own_scalars.append(counter)
        inner.outer_scalars.append(counter)
    else:
        inner.own_scalars.append(counter)
    first = update(inner, counter) if counter.assignable and scope.constraints.has_dialect else None
    return [*before, t.ForRange(counter.name, args, *_body_and_else(scope, inner, first or ()))]


def element_loop(scope: Scope) -> list[t.Stmt] | None:
    array = some_array(scope)
    if array is None or not scope.affords(array.dims[0].longest):
        return None
    inner = scope.loop(array.dims[0].longest)
    inner.known_lengths[array.dims[0]] = max(scope.least(array.dims[0]), 1)
    if len(array.dims) == 1:
        return [t.ForEach(inner.new_scalar(array.dtype, "e").name, array.node, *_body_and_else(scope, inner))]
    row = inner.new_array(array.dtype, array.dims[1:], writable=array.writable)
    return [t.ForEach(row.name, array.node, *_body_and_else(scope, inner, element_loop(inner) or ()))]


def while_loop(scope: Scope) -> list[t.Stmt] | None:
    """A `while` loop on a test of the data, bounded by a counter. That is stepped first, so `continue` is safe."""
    choices = scope.choices
    most = choices.pick((2, 1, 3, 4, 5, 7))
    if not scope.affords(most):
        return None
    dtype = choices.pick([INT64, *(item for item in scope.policy.types if item.level in (1, 2))])
    fuel = scope.new_scalar(dtype, "k", assignable=False, always_output=choices.chance(0.6))
    start, tick = t.Assign((fuel.node,), literal(0, dtype)), t.AugAssign(fuel.node, "+", literal(1, dtype))
    inner = scope.loop(most)
    form = choices.below(5 if scope.allows(feat.Flow.BREAK) else 2)
    if form < 2:
        test: t.Expr = t.Compare((choices.pick(("<", "!=")),), (fuel.node, literal(most, dtype)))
        test = t.Logical("and", tuple(choices.sample((test, condition(inner)), 2))) if form else test
        return [start, t.While(test, *_body_and_else(scope, inner, [tick]))]
    stop = t.If(t.Compare((">",), (fuel.node, literal(most, dtype))), (t.Break(),))
    if form == 2:
        return [start, t.While(t.Literal(True), inner_block(inner, [tick, stop, *(conditional_break(inner) or ())]))]
    if form == 4:
        return [start, _do_while(scope, inner, tick, stop)]
    compared = scope.some_type()
    moving, first = declare(scope, compared, variable(scope, compared))
    op = choices.pick(("!=",) if compared.is_complex else ("<", "<=", ">", ">=", "!="))
    test = t.Compare((op,), (moving.node, variable(scope, compared)))
    inner = scope.loop(most)
    body = inner_block(inner, [tick, stop, *(update(inner, moving) or ())], filled=False)
    return [start, first, t.While(test, body, _orelse(scope, True))]


def _do_while(scope: Scope, inner: Scope, tick: t.Stmt, stop: t.If) -> t.Stmt:
    """A loop whose result is first set inside it, so that every exit hands on the same value."""
    dtype = scope.some_type()
    result, first = declare(inner, dtype, operation(inner, dtype, 2))
    done = condition(inner)
    one_exit = [t.If(t.Logical("or", (stop.test, done)), (t.Break(),))]
    exits = scope.choices.pick((one_exit, [stop, t.If(done, (t.Break(),))]))
    body = inner_block(inner, [tick, first, *exits], filled=scope.choices.chance(0.5))
    scope.adopt(result.name, dtype)
    return t.While(t.Literal(True), body)


def indexed_while(scope: Scope) -> list[t.Stmt] | None:
    """`while i < len(a)`, with the step at the end."""
    dim = some_dim(scope)
    if dim is None:
        return None
    size = length(scope, dim)
    name, inner = counting(scope, dim)
    inner.may_continue = False
    body, orelse = _body_and_else(scope, inner)
    step = t.AugAssign(t.Name(name), "+", t.Literal(scope.choices.between(1, 2)))
    scope.own_scalars.append(Scalar(name, INT64, assignable=False))
    return [
        t.Assign((t.Name(name),), t.Literal(0)),
        t.While(t.Compare(("<",), (t.Name(name), size)), (*body, step), orelse),
    ]
