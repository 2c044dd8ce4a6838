"""Gives a loop a second way out, which is never taken, so that what leaves the loop has to be merged.

Lavapipe 22 runs eight invocations in step, and only a merge is shielded from the iterations after an invocation
has left. A value that needs no merge is computed again in each of them, from loads that give 0.

Each such exit has a condition of its own. The driver would know a shared one to be false inside an outer loop that has
tested it, and drop the inner loop's exit.
"""

from collections.abc import Iterator
from functools import partial
from itertools import count

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk_level
from ...ir.rewrite import rewrite_module
from ...ir.types import U32, Const, Operand, const, zero


def add_decoy_exits(module: Module) -> Module:
    return rewrite_module(module, partial(_add_decoys, count(1)), frozenset({"loop"}))


def _add_decoys(numbers: Iterator[int], builder: Builder, loop: Op) -> tuple[Operand, ...] | None:
    (body,) = loop.regions
    exits = [op for op in walk_level(body) if op.name in ("break", "return")]
    # A parameter is a merge already, and with one exit nothing overwrites it first.
    safe = set(body.params) if len(exits) == 1 else set()
    at_risk = {op.name: op for op in exits if any(not isinstance(arg, Const) and arg not in safe for arg in op.args)}
    if not at_risk:
        return None
    head = Builder()
    for op in at_risk.values():
        number = const(U32, next(numbers))
        never = head.unary("opaque", head.binary("ne", head.unary("opaque", number), number))
        head.exit_if(never, op.name, *(zero(arg.type) for arg in op.args))
    return builder.append(loop._replace(regions=(Region(body.params, (*head.ops, *body.ops)),)))
