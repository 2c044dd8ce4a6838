"""A subgroup operation on one thread: loops over an array of each invocation's operand."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ...ir.builder import Builder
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
    op, last_lane = builder.binary, builder.binary("sub", size, 1)

    def shuffle(index: Operand) -> None:
        # A lane that does not exist is invalid, and the mask keeps it inside the array.
        lane = op("and", builder.op("cast", I64, args[1].load(builder, index)), last_lane)
        first = op("sub", index, op("and", index, last_lane))
        results.store(builder, index, args[0].load(builder, op("add", first, lane)))

    def subgroup(first: Operand) -> list[Operand]:
        builder.exit_if(op("le", invocations, first), "break")
        end = combine(builder, "min", op("add", first, size), invocations)
        _fold(builder, operation, args[0], results, first, end)
        return [end]

    if operation.kind == "shuffle":
        builder.for_(zero(I64), invocations, (), shuffle)
    else:
        builder.loop([zero(I64)], (), subgroup)


def _fold(builder: Builder, operation: Subgroup, values: Cells, results: Cells, first: Operand, end: Operand) -> None:
    kind, scan, _ = operation

    def operand(index: Operand) -> Operand:
        value = values.load(builder, index)
        if kind != "ballot":
            return value
        return builder.op("lshift", U64, builder.op("cast", U64, value), builder.binary("sub", index, first))

    def step(index: Operand, before: Operand) -> list[Operand]:
        after = combine(builder, kind, before, operand(index))
        if scan:
            results.store(builder, index, after if scan == "inclusive" else before)
        return [after]

    # The fold starts from lane 0's value, since 0.0 + -0.0 is not -0.0.
    start = operand(first)
    if scan:
        results.store(builder, first, start if scan == "inclusive" else identity(kind, values.type))
    (total,) = builder.for_(builder.binary("add", first, 1), end, [start], step)
    if not scan:
        builder.for_(first, end, (), lambda index: results.store(builder, index, total))
