"""Contended atomics whose old values are used. Who gets which value depends on the order, but the effect does not."""

from __future__ import annotations

from ....oracles import tree as t
from ....oracles.dtypes import INT64
from ...features import vocabulary as feat
from ..constants import literal
from ..expressions import convert, remainder
from ..operations import operators
from ..scope import Scope
from .accesses import any_row, atomic, atomics_on, divergent_test
from .claims import Group, Pool, Spent
from .positions import cell, place, uniform_scope


def ticket(scope: Scope, group: Group) -> list[t.Stmt] | None:
    """Invocations draw tickets from one pool, and change another by something that depends on the ticket alone."""
    choices = scope.choices
    pools = [pool for pool in group.pools if not (pool.is_global or pool.is_exact)]
    counters = [pool for pool in pools if pool.array.dtype.is_integer and atomics_on(scope, pool)]
    if not (group.is_whole and counters and len(pools) > 1 and scope.allows(feat.Gpu.ATOMIC_RESULT)):
        return None
    counter = choices.pick(counters)
    target = choices.pick([pool for pool in pools if pool is not counter])
    may_count = "add" in atomics_on(scope, counter)
    forms = [_election] * any(op in atomics_on(scope, counter) for op in ("exchange", "min", "max"))
    forms += [_slots] * (may_count and counter.array.dtype.max >= group.capacity)
    forms += [_tally] * (may_count and target.array.dtype.is_integer and "xor" in atomics_on(scope, target))
    if not forms:
        return None
    before = group.release(scope, (counter, target))
    setup, drawing = choices.pick(forms)(scope, group, counter, target)
    counter.claim = target.claim = Spent()
    scope.spend(4)
    return [*before, *setup, *([t.If(divergent_test(scope, group), drawing)] if choices.chance(0.6) else drawing)]


def _uniform_cell(scope: Scope, group: Group, pool: Pool, row: t.Expr | None = None) -> list[t.Expr]:
    row = row or remainder(scope, scope.choices.pick(group.uniforms).node, group.extent(pool))
    return cell(uniform_scope(scope, group), pool, row)


def _update(scope: Scope, pool: Pool, indices: list[t.Expr], amount: t.Expr) -> t.Stmt:
    dtype, target = pool.array.dtype, place(scope, pool, indices)
    op = operators(scope, dtype)[-1 if dtype.is_bool else 0]
    return t.Assign((target,), t.Binary(op, target, convert(amount, INT64, dtype)))


def _election(scope: Scope, group: Group, counter: Pool, target: Pool) -> tuple[t.Block, t.Block]:
    """All offer one value, so at most the first of them sees the cell change. That one stores without an atomic."""
    op = scope.choices.pick([op for op in ("exchange", "min", "max") if op in atomics_on(scope, counter)])
    offer = literal(scope.choices.pick((1, 5, 60)), counter.array.dtype)
    old = atomic(scope, op, counter, _uniform_cell(scope, group, counter), offer)
    is_first = t.Compare(({"exchange": "!=", "min": ">", "max": "<"}[op],), (old, offer))
    return (), (t.If(is_first, (_update(scope, target, _uniform_cell(scope, group, target), group.size),)),)


def _slots(scope: Scope, group: Group, counter: Pool, target: Pool) -> tuple[t.Block, t.Block]:
    """Tickets count up from 0, and each gives its holder a row, as when a stream is compacted."""
    dtype, indices = counter.array.dtype, _uniform_cell(scope, group, counter)
    reset = t.Assign((place(scope, counter, indices),), literal(0, dtype))
    setup = (t.If(t.Compare(("==",), (group.me, t.Literal(0))), (reset,)), group.barrier(scope))
    number = t.Name(scope.program.names.new("ticket"))
    draw = t.Assign((number,), convert(atomic(scope, "add", counter, indices, literal(1, dtype)), dtype, INT64))
    update = _update(scope, target, _uniform_cell(scope, group, target, number), t.Binary("+", number, t.Literal(1)))
    fits = t.Compare(("<",), (number, t.Literal(target.rows)))
    return setup, (draw, update if target.rows >= group.capacity else t.If(fits, (update,)))


def _tally(scope: Scope, group: Group, counter: Pool, target: Pool) -> tuple[t.Block, t.Block]:
    """All add one amount, so each cell hands out the same tickets in any order. They are combined by an atomic."""
    dtype, number = counter.array.dtype, t.Name(scope.program.names.new("ticket"))
    amount = literal(scope.choices.pick((1, 1, 3, -1, 100)), dtype)
    old = atomic(scope, "add", counter, cell(scope, counter, any_row(scope, group, counter)), amount)
    indices = _uniform_cell(scope, group, target, remainder(scope, number, group.extent(target)))
    square = convert(t.Binary("*", number, number), INT64, target.array.dtype)
    return (), (
        t.Assign((number,), convert(old, dtype, INT64)),
        t.Evaluate(atomic(scope, "xor", target, indices, square)),
    )
