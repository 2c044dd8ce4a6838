"""Divides by a constant with a multiplication, by the method of Granlund and Montgomery.

With `factor` a little over `2**shift / divisor`, the quotient is `dividend * factor >> shift`.
"""

from collections.abc import Callable

from ..ir.builder import Builder
from ..ir.nodes import Op
from ..ir.types import U64, Const, Operand

UpperHalf = Callable[[Builder, Operand, int], Operand]  # emits the upper 64 bits of a product with a constant


def reciprocal(divisor: int, highest: int, least_shift: int = 0) -> tuple[int, int]:
    """A factor and a shift such that `n * factor >> shift` is `n // divisor` for every n from 0 to `highest`."""
    shift = least_shift
    while (-(1 << shift) % divisor) * highest >= 1 << shift:
        shift += 1
    return -(-(1 << shift) // divisor), shift


def constant_divisor(quot: Op) -> int | None:
    """That of a 64-bit `quot` which `wide_quotient` takes."""
    divisor = quot.args[1]
    return divisor.bits if type(divisor) is Const and divisor.type is U64 and divisor.bits > 1 else None


def wide_quotient(builder: Builder, quot: Op, divisor: int, upper_half: UpperHalf) -> Operand:
    """Emit `quot`, whose attribute is the highest dividend, if that is known."""
    dividend, binary = quot.args[0], builder.binary
    factor, shift = reciprocal(divisor, quot.attr or U64.max, least_shift=64)
    high = upper_half(builder, dividend, factor & U64.max)
    if factor > U64.max:
        # The factor's 65th bit adds the dividend itself. Halving first keeps the sum within 64 bits.
        high, shift = binary("add", binary("shr", binary("sub", dividend, high), 1), high), shift - 1
    return binary("shr", high, shift - 64) if shift > 64 else high
