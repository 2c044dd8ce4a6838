"""Writes out every iteration of a short loop of constant length, so that the loop round it is an innermost one."""

from collections.abc import Sequence
from functools import cache

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op
from ...ir.operations import Effect
from ...ir.rewrite import map_functions, rewrite
from ...ir.types import I64, Const, Operand, const
from ..bounds import intervals
from ..hoist import hoist_function
from .shapes import MOST_ITERATIONS, constant_iterations, effects_in, emit_iteration, is_simple

_LARGEST = 128
_MOST_STORING = 4  # iterations of a loop that stores. A longer one is left to be vectorized or unrolled


def flatten_loops(module: Module) -> Module:
    return map_functions(module, _flatten)


def _flatten(function: Function) -> Function:
    known = cache(lambda: intervals(function, MOST_ITERATIONS))
    shifted: dict[Operand, tuple[Operand, int]] = {}  # each is another value and a constant

    def iterations_of(loop: Op) -> int | None:
        """The loop's trip count if it is constant, as that of `range(i - 2, i + 3)` is if neither bound wraps."""
        (base, first), (other, stop) = (shifted.get(bound, (bound, 0)) for bound in loop.args[:2])
        if base is not other or type(base) is Const:
            return constant_iterations(loop)
        low, high = known()(base)
        return (
            max(stop - first, 0) if I64.min <= low + min(first, stop) and high + max(first, stop) <= I64.max else None
        )

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "for":
            return _write_out(builder, op, iterations_of(op))
        if op.results[0].type is I64 and type(amount := op.args[1]) is Const:
            shifted[op.results[0]] = op.args[0], int(amount.value if op.name == "add" else -amount.value)
        return None

    if "for" not in function.operation_names:
        return function
    flattened = rewrite(function, rule, frozenset({"for", "add", "sub"}))
    # What depended only on the counter is now the same in each iteration of the loop round it.
    return function if flattened is function else hoist_function(flattened)


def _write_out(builder: Builder, loop: Op, iterations: int | None) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if not iterations or iterations > _LARGEST or not is_simple(body, _LARGEST // iterations + 1):
        return None
    if Effect.EXITS in (effects := effects_in(body)) or (Effect.WRITES in effects and iterations > _MOST_STORING):
        return None
    start, _, *carried = loop.args
    for number in range(iterations):
        counter = const(I64, start.value + number) if type(start) is Const else builder.binary("add", start, number)
        carried = emit_iteration(builder, body, (counter, *carried))
    return carried
