"""Hides where a loop's integers start, so that the driver cannot work out how often the loop runs.

Lavapipe divides the distance to the limit by the step, and unrolls the loop that many times if it would end there.
It does not notice that a value which wraps ends the loop sooner.
"""

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, walk_level
from ...ir.rewrite import rewrite_module
from ...ir.types import Const, Operand, const

_FAR_FROM_WRAPPING = range(1 << 30)


def hide_loop_starts(module: Module) -> Module:
    return rewrite_module(module, _hide_starts, frozenset({"loop"}))


def _hide_starts(builder: Builder, loop: Op) -> tuple[Operand, ...] | None:
    counters = _plain_counters(loop)
    starts = tuple(
        builder.unary("opaque", start) if start.type.is_integer and position not in counters else start
        for position, start in enumerate(loop.args)
    )
    if starts == loop.args:
        return None
    return builder.append(loop._replace(args=starts))


def _plain_counters(loop: Op) -> set[int]:
    """The parameters that count up by one from a small constant. These are safe, and worth unrolling for."""
    (body,) = loop.regions
    ops = list(walk_level(body))
    sums: dict[Operand, tuple[Operand, ...]] = {op.results[0]: op.args for op in ops if op.name == "add"}
    rounds = [op.args for op in ops if op.name == "continue"]
    return {
        position
        for position, (start, param) in enumerate(zip(loop.args, body.params, strict=True))
        if isinstance(start, Const) and start.type.is_integer and start.value in _FAR_FROM_WRAPPING
        if all(sums.get(values[position]) == (param, const(param.type, 1)) for values in rounds)
    }
