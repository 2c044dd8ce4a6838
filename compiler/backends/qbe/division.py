"""Multiplies for a 64-bit division by a small constant.

QBE cannot ask for the upper half of a product, so that takes four multiplications. Most dividends are small enough
for one, so it pays to test.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op
from ...ir.rewrite import rewrite_module
from ...ir.types import I32, U32, Operand
from ...passes.reciprocals import constant_divisor, reciprocal, wide_quotient

_SMALL = I32.max  # its product with any factor that it needs fits 64 bits, and it is an immediate
# A larger one is mostly the modulus of a hash. Its quotients are short, and a machine divides quickly for those.
_LARGEST_DIVISOR = 1 << 20


def multiply_for_divisions(module: Module) -> Module:
    return rewrite_module(module, _expand, frozenset({"quot"}))


def _expand(builder: Builder, op: Op) -> Sequence[Operand] | None:
    if not (divisor := constant_divisor(op)) or divisor > _LARGEST_DIVISOR:
        return None
    (factor, shift), binary = reciprocal(divisor, _SMALL), builder.binary
    return builder.if_(
        binary("le", op.args[0], _SMALL),
        lambda: [binary("shr", binary("mul", op.args[0], factor), shift)],
        lambda: [wide_quotient(builder, op, divisor, _upper_half)],
    )


def _upper_half(builder: Builder, value: Operand, factor: int) -> Operand:
    """Long multiplication, in digits of 32 bits. No partial sum overflows."""
    binary, (above, below) = builder.binary, divmod(factor, 1 << 32)
    high, low = binary("shr", value, 32), binary("and", value, U32.max)
    first = binary("add", binary("mul", high, below), binary("shr", binary("mul", low, below), 32))
    second = binary("add", binary("mul", low, above), binary("and", first, U32.max))
    carries = binary("add", binary("shr", first, 32), binary("shr", second, 32))
    return binary("add", binary("mul", high, above), carries)
