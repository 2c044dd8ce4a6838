"""The exact remainder of a division, with or without subnormals in hardware."""

from postc.bits import (
    INF_BITS,
    magnitude,
    mantissa,
    nearest_integer,
    normalized,
    power_of_two,
    significand,
    times_sign,
    to_bits,
)
from postc.newton import reciprocal
from postc.pairs import scaled
from postpyc.math import NAN
from postyp import Float64, Int64

# Few enough for a Float64 estimate of a digit to be off by less than 1. The widest gap takes 44 iterations.
_DIGIT_BITS = 48


def _remainder(top: Int64, bottom: Int64, gap: Int64) -> Int64:
    """(significand(top) << gap) % significand(bottom), by long division.

    A partial remainder may be negative, and is smaller than the divisor, so arithmetic modulo 2**64 finds it.
    """
    divisor = significand(bottom)
    inverse = reciprocal(mantissa(bottom))
    remainder = significand(top)
    while True:
        step = min(gap, _DIGIT_BITS)
        digit = nearest_integer(Float64(remainder) * inverse * power_of_two(step - 52))
        remainder = (remainder << step) - digit * divisor
        gap -= step
        if gap == 0:
            break
    return remainder + (divisor if remainder < 0 else 0)


def fmod(x: Float64, y: Float64) -> Float64:
    x_size = magnitude(x)
    y_size = magnitude(y)
    top = normalized(x_size)
    bottom = normalized(y_size)
    is_invalid = (x_size >= INF_BITS) | (y_size > INF_BITS) | (y_size == 0)
    gap = max((top >> 52) - (bottom >> 52), 0)
    remainder = _remainder(top, bottom, 0 if is_invalid else gap)
    size = scaled(complex(Float64(remainder), 0.0), (bottom >> 52) - 1075)
    reduced = times_sign(0.0 if remainder == 0 else size, to_bits(x))
    valid = x if x_size < y_size else reduced
    return NAN if is_invalid else valid
