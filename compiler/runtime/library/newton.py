"""Reciprocals and roots from + - * alone, which every device rounds correctly.

The bits of a float are close to a linear function of its logarithm, so an integer subtraction gives each first guess.
"""

from postc.bits import from_bits, to_bits
from postyp import Float64


def reciprocal(x: Float64) -> Float64:
    """1 / x with a relative error under 2**-51, for abs(x) in [2**-1000, 2**1000]."""
    y = from_bits(0x7FDE000000000000 - to_bits(x))  # Right to 4 bits; each step doubles that.
    y *= 2.0 - x * y
    y *= 2.0 - x * y
    y *= 2.0 - x * y
    return y * (2.0 - x * y)


def inverse_root(x: Float64) -> Float64:
    """1 / sqrt(x) with a relative error under 2**-33, for x in [2**-1000, 2**1000]. Finite for +0."""
    half = 0.5 * x
    y = from_bits(0x5FE7000000000000 - (to_bits(x) >> 1))  # Within 4%.
    y *= 1.5 - half * y * y
    y *= 1.5 - half * y * y
    return y * (1.5 - half * y * y)


def near_root(x: Float64) -> Float64:
    """sqrt(x) within 0.9 ULP, for x in [2**-900, 2**900]."""
    y = inverse_root(x)
    root = x * y
    return root + (x - root * root) * (0.5 * y)
