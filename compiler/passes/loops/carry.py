"""Hands a stored value straight to the next iteration, where that would load it: `out[i - 1]`, or `out[0] +=`.

The store must be the last write of an iteration, and the load must come before the first, so aliasing cannot matter.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.types import Operand, zero
from .affine import Forms, Line, plus
from .shapes import fits, rewrite_counted_loops, runs_to_end

_LARGEST = 120


def carry_stored_values(module: Module) -> Module:
    return rewrite_counted_loops(module, _carry)


def _writes_or_leaves(op: Op) -> bool:
    inside = (inner for region in op.regions for inner in walk(region))
    names = {each.name for each in (op, *inside)} - {"if", "yield"}
    return any(OPERATIONS[name].effect >= Effect.WRITES for name in names)


def _carry(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if not fits(body, _LARGEST) or not runs_to_end(body):
        return None
    *ops, last = body.ops
    barriers = [at for at, op in enumerate(ops) if _writes_or_leaves(op)]
    if not barriers or (store := ops[barriers[-1]]).name != "store":
        return None
    loads = [op for op in ops[: barriers[0]] if op.name == "load" and op.attr is store.attr]
    if not loads or not (stored := (forms := Forms(loop)).line(store.args[0])):
        return None
    previous = Line(plus(stored.first, stored.step, -1), stored.step)
    load = next((op for op in loads if forms.line(op.args[0]) == previous), None)
    if load is None:
        return None
    address, type_ = forms.emit(builder, previous.first), load.attr
    # A loop that makes no iteration loads nothing, and then the address may be no element's.
    has_iterations = builder.binary("lt", *loop.args[:2])
    (first,) = builder.if_(has_iterations, lambda: [builder.load(type_, address)], lambda: [zero(type_)])
    kept = (*(op for op in ops if op is not load), Op("continue", (*last.args, store.args[1])))
    types = [result.type for result in (*loop.results, first)]
    region = Region((*body.params, *load.results), kept)
    return builder.compound("for", (*loop.args, first), types, region, attr=loop.attr)[:-1]
