"""A subgroup operation on one thread: loops over an array of each invocation's operand."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...ir.builder import Builder, Fill
from ...ir.types import I64, U64, Const, Operand, Type, const, zero
from ...ir.workgroups import Subgroup

_OPERATORS = {"sum": "add", "product": "mul", "any": "or", "all": "and", "ballot": "or"}


class Cells(NamedTuple):
    """An array with an element for each invocation of the largest group."""

    type: Type
    address: Operand

    def load(self, builder: Builder, index: Operand) -> Operand:
        return builder.load(self.type, self._element(builder, index))

    def store(self, builder: Builder, index: Operand, value: Operand) -> None:
        builder.store(self._element(builder, index), value)

    def _element(self, builder: Builder, index: Operand) -> Operand:
        return builder.offset(self.address, builder.binary("mul", index, self.type.size))


def combine(builder: Builder, kind: str, left: Operand, right: Operand) -> Operand:
    """One step of a fold or an atomic. As in the language, `min` and `max` keep `left` unless `right` is beyond it."""
    if kind in ("min", "max"):
        is_beyond = builder.binary("lt", right, left) if kind == "min" else builder.binary("lt", left, right)
        return builder.select(is_beyond, right, left)
    return builder.binary(_OPERATORS.get(kind, kind), left, right)


def identity(kind: str, type_: Type) -> Const:
    """What an exclusive scan gives lane 0."""
    least, most = (-math.inf, math.inf) if type_.is_float else (type_.min, type_.max)
    return const(type_, {"sum": 0, "product": 1, "min": most, "max": least}[kind])


def run_subgroups(
    builder: Builder, operation: Subgroup, args: Sequence[Cells], results: Cells, invocations: Operand, size: Operand
) -> None:
    """Emit `operation` for each subgroup of a group."""
    (kind, scan, _), op, last_lane = operation, builder.binary, builder.binary("sub", size, 1)

    def shuffle(index: Operand) -> None:
        # A lane that does not exist is invalid, and the mask keeps it inside the array.
        lane = op("and", builder.op("cast", I64, args[1].load(builder, index)), last_lane)
        first = op("sub", index, op("and", index, last_lane))
        results.store(builder, index, args[0].load(builder, op("add", first, lane)))

    def step(index: Operand, before: Operand) -> list[Operand]:
        value, lane = args[0].load(builder, index), op("and", index, last_lane)
        if kind == "ballot":
            value = builder.op("lshift", U64, builder.op("cast", U64, value), lane)
        # A fold starts from lane 0's own value, since 0.0 + -0.0 is not -0.0.
        is_first = op("eq", lane, 0)
        after = builder.select(is_first, value, combine(builder, kind, before, value))
        result = builder.select(is_first, identity(kind, results.type), before) if scan == "exclusive" else after
        results.store(builder, index, result)
        return [after]

    def spread_total(index: Operand) -> None:
        last = combine(builder, "min", op("or", index, last_lane), op("sub", invocations, 1))
        results.store(builder, index, results.load(builder, last))

    if kind == "shuffle":
        return plain_loop(builder, invocations, (), shuffle)
    plain_loop(builder, invocations, [zero(results.type)], step)
    if not scan:
        plain_loop(builder, invocations, (), spread_total)


def plain_loop(builder: Builder, count: Operand, inits: Sequence[Operand], body: Fill) -> None:
    """Emit a loop over `range(count)` that the loop passes leave alone, where copies would cost more than they gain."""

    def iteration(index: Operand, *carried: Operand) -> list[Operand]:
        builder.exit_if(builder.binary("eq", index, count), "break")
        following = body(index, *carried) or ()
        return [builder.binary("add", index, 1), *following]

    builder.loop([zero(I64), *inits], (), iteration)
