"""Writes out every pass of a short loop with constant bounds, so that the loop round it is an innermost one."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op
from ...ir.types import I64, Operand, const
from .shapes import CALLS, LOOPS, constant_passes, fits, holds, rewrite_counted_loops, run_pass, runs_to_end

_LARGEST = 128
_BARRED = LOOPS | CALLS | {"store", "return", "fail"}


def flatten_loops(module: Module) -> Module:
    return rewrite_counted_loops(module, _flatten)


def _flatten(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,), passes = loop.regions, constant_passes(loop)
    if not passes or passes > _LARGEST or not fits(body, _LARGEST // passes + 1):
        return None
    if holds(body, _BARRED) or not runs_to_end(body):
        return None
    start, _, *carried = loop.args
    for number in range(passes):
        carried = run_pass(builder, body, (const(I64, start.value + number), *carried))  # pyright: ignore
    return carried
