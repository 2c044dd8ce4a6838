"""Turns a 64-bit division by a constant into a multiplication, of which only the upper half is kept.

With `factor` a little over `2**shift / divisor`, the quotient is `dividend * factor >> shift`. The method is that of
Granlund and Montgomery. `mul_high` is this backend's own operation, and goes no further than selection.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Op
from ...ir.rewrite import rewrite
from ...ir.types import U64, Const, Operand
from ...passes.arithmetic import reciprocal


def multiply_for_division(function: Function) -> Function:
    return rewrite(function, _expand, frozenset({"quot"}))


def _expand(builder: Builder, op: Op) -> Sequence[Operand] | None:
    (dividend, divisor), binary = op.args, builder.binary
    if type(divisor) is not Const or divisor.type is not U64 or divisor.bits < 2:
        return None
    factor, shift = reciprocal(divisor.bits, op.attr or U64.max, least_shift=64)
    high = builder.op("mul_high", U64, dividend, Const(U64, factor & U64.max))
    if factor > U64.max:
        # The factor's 65th bit adds the dividend itself. Halving first keeps the sum within 64 bits.
        high, shift = binary("add", binary("shr", binary("sub", dividend, high), 1), high), shift - 1
    return [binary("shr", high, shift - 64) if shift > 64 else high]
