"""Moves pure operations whose arguments do not change out of loops."""

from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, Region
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import Operand


def hoist_invariants(module: Module) -> Module:
    return map_functions(module, hoist_function)


def hoist_function(function: Function) -> Function:
    return rewrite(function, _hoist, frozenset({"loop", "for"}))


def _hoist(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    """Move the pure, invariant operations at the top level of the loop's body to before the loop."""
    (body,) = loop.regions
    varying: set[Operand] = set(body.params)
    kept: list[Op] = []
    for op in body.ops:
        if OPERATIONS[op.name].effect is Effect.PURE and varying.isdisjoint(op.args):
            builder.ops.append(op)
        else:
            varying.update(op.results)
            kept.append(op)
    if len(kept) == len(body.ops):
        return None
    return builder.append(loop._replace(regions=(Region(body.params, tuple(kept)),)))
