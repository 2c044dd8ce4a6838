"""A Float64 as its bits, so that subnormals survive on hardware that flushes them to zero."""

from postc.intrinsics import f64_bits, f64_from_bits
from postyp import Bool, Float64, Int64, UInt64

SIGN = -0x8000000000000000
MAGNITUDE = 0x7FFFFFFFFFFFFFFF
FRACTION = 0x000FFFFFFFFFFFFF
UNIT = 0x0010000000000000  # The hidden bit, and one step of the exponent.
ONE_BITS = 0x3FF0000000000000
INF_BITS = 0x7FF0000000000000

# A number is "lifted" by multiplying it by 2**128, which leaves it and its rounding errors normal.
LIFT_BITS = 0x0800000000000000
LIFTED_NORMAL = 7.571533991467358e-270  # 2**-894, the smallest normal number once lifted.
LIFTED_NORMAL_BITS = 0x0810000000000000

# Adding 1.5 * 2**52 rounds to an integer, and leaves that integer in the low bits.
ROUNDER = 6755399441055744.0
ROUNDER_BITS = 0x4338000000000000
_ALL_WHOLE = 4503599627370496.0  # 2**52, from which every Float64 is an integer.


def to_bits(x: Float64) -> Int64:
    return Int64(f64_bits(x))


def from_bits(bits: Int64) -> Float64:
    return f64_from_bits(UInt64(bits))


def magnitude(x: Float64) -> Int64:
    """The bits of abs(x). They order as the numbers do, with NaN above infinity."""
    return to_bits(x) & MAGNITUDE


def is_regular(bits: Int64) -> Bool:
    """Whether these are the bits of a positive, finite, non-zero number."""
    return UInt64(bits - 1) < 0x7FEFFFFFFFFFFFFF


def times_sign(x: Float64, sign: Int64) -> Float64:
    """x, negated if the top bit of `sign` is set."""
    return from_bits(to_bits(x) ^ (sign & SIGN))


def normalized(size: Int64) -> Int64:
    """The magnitude bits as they would be if the exponent field could go below 1. Zero reads as 2**-1151."""
    subnormal = to_bits(from_bits(size | LIFTED_NORMAL_BITS) - LIFTED_NORMAL) - LIFT_BITS
    return subnormal if size < UNIT else size


def significand(bits: Int64) -> Int64:
    """The 53-bit integer significand of normalized bits."""
    return (bits & FRACTION) | UNIT


def mantissa(bits: Int64) -> Float64:
    """The significand of normalized bits, as a number in [1, 2)."""
    return from_bits((bits & FRACTION) | ONE_BITS)


def normal_floor(x: Float64) -> Float64:
    """floor(x), for any x but a subnormal. Devices need not keep the sign of zero in their own."""
    size = abs(x)
    nearest = times_sign((size + _ALL_WHOLE) - _ALL_WHOLE, to_bits(x))
    lower = nearest - 1.0
    whole = lower if nearest > x else nearest
    return whole if size < _ALL_WHOLE else x


def power_of_two(n: Int64) -> Float64:
    """2**n, for n in [-1022, 1023]."""
    return from_bits((n + 1023) << 52)


def nearest_integer(x: Float64) -> Int64:
    """For abs(x) < 2**51. Cheaper than a cast, which has to saturate."""
    return to_bits(x + ROUNDER) - ROUNDER_BITS


def small_float(n: Int64) -> Float64:
    """For abs(n) < 2**51. Cheaper than a cast, which most vector units do a lane at a time."""
    return from_bits(n + ROUNDER_BITS) - ROUNDER
