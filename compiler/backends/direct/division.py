"""Multiplies for a 64-bit division by a constant. `mul_high` is this backend's own, and ends at selection."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Op
from ...ir.rewrite import rewrite
from ...ir.types import U64, Const, Operand
from ...passes.reciprocals import constant_divisor, wide_quotient


def multiply_for_division(function: Function) -> Function:
    def expand(builder: Builder, op: Op) -> Sequence[Operand] | None:
        divisor = constant_divisor(op)
        return [wide_quotient(builder, op, divisor, _upper_half)] if divisor else None

    return rewrite(function, expand, frozenset({"quot"}))


def _upper_half(builder: Builder, value: Operand, factor: int) -> Operand:
    return builder.op("mul_high", U64, value, Const(U64, factor))
