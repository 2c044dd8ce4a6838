"""Correctly rounded Float64 operations for hardware that flushes subnormals, or divides and takes roots inexactly.

Drivers inline every call and compile slowly, so each routine leaves all that it can to the hardware, and works out
both its common and its rare answer before it selects one.
"""

from postc.bits import (
    INF_BITS,
    LIFTED_NORMAL,
    LIFTED_NORMAL_BITS,
    ONE_BITS,
    SIGN,
    UNIT,
    from_bits,
    is_regular,
    magnitude,
    mantissa,
    normal_floor,
    normalized,
    significand,
    times_sign,
    to_bits,
)
from postc.newton import near_root, reciprocal
from postpyc.math import NAN
from postyp import Bool, Float64, Int64, UInt64

_LIFT = 3.402823669209385e38  # 2**128
_LOWER = 2.938735877055719e-39  # 2**-128
_LIFTED_TIE = 8.406091369059075e-286  # 2**-947, half the smallest subnormal once lifted.
_ROOT_OF_NORMAL = 1.4916681462400413e-154  # 2**-511
_TWO_BITS = 0x4000000000000000
_FOUR_BITS = 0x4010000000000000


def _lift(x: Float64) -> Float64:
    """x * 2**128, except that a zero loses its sign."""
    bits = to_bits(x)
    subnormal = from_bits(bits | LIFTED_NORMAL_BITS) - from_bits((bits & SIGN) | LIFTED_NORMAL_BITS)
    normal = x * _LIFT
    return subnormal if bits & INF_BITS == 0 else normal


def _lower(size: Float64, sign: Int64) -> Float64:
    """size * 2**-128, with the top bit of `sign`. The addition rounds to the spacing of the subnormals."""
    subnormal = to_bits(size + LIFTED_NORMAL) - LIFTED_NORMAL_BITS
    normal = to_bits(size * _LOWER)
    return from_bits((subnormal if size < LIFTED_NORMAL else normal) | (sign & SIGN))


def add64(a: Float64, b: Float64) -> Float64:
    # From 2**-959 up, an operand absorbs any subnormal and cannot cancel to one.
    both_tiny = (to_bits(a) | to_bits(b)) & 0x7C00000000000000 == 0
    lifted = _lift(a) + _lift(b)
    tiny = _lower(abs(lifted), to_bits(lifted) | (to_bits(a) & to_bits(b)))
    plain = a + b
    return tiny if both_tiny else plain


def _product_excess(a: Int64, b: Int64, product: Int64) -> Int64:
    """Given the bits of a, b and their rounded product: a number with the sign of abs(a * b) - abs(product).

    The two differ by under 2**53 units, so arithmetic modulo 2**64 finds the difference.
    """
    carried = (a ^ b ^ product) & UNIT == 0
    rounded = product << 52
    doubled = product << 53
    return significand(a) * significand(b) - (doubled if carried else rounded)


def mul64(a: Float64, b: Float64) -> Float64:
    a_is_smaller = abs(a) < abs(b)
    small = a if a_is_smaller else b
    large = b if a_is_smaller else a
    lifted = _lift(small)
    size = abs(lifted * large)
    # Lowering rounds a second time. That errs only from a tie that the first rounding made, so step off such a tie.
    is_tie = abs(((size + LIFTED_NORMAL) - LIFTED_NORMAL) - size) == _LIFTED_TIE
    step = max(min(_product_excess(to_bits(lifted), to_bits(large), to_bits(size)), 1), -1)
    tiny = _lower(from_bits(to_bits(size) + (step if is_tie else 0)), to_bits(a) ^ to_bits(b))
    plain = a * b
    return tiny if abs(small) < _ROOT_OF_NORMAL else plain


def _sticky_quotient(a: Int64, b: Int64, doubled: Bool) -> Int64:
    """The quotient of two significands, the first `doubled` if need be, in 55 bits of which the last is sticky."""
    estimate = mantissa(a) * (2.0 if doubled else 1.0) * reciprocal(mantissa(b))
    guess = (to_bits(estimate + 4.0) - (_FOUR_BITS + 4)) << 4  # Too low, by less than 2**7.
    once = a << 54
    twice = a << 55
    divisor = significand(b)
    remainder = (twice if doubled else once) - guess * divisor
    shortfall = Int64(UInt64(remainder) // UInt64(divisor))
    return (guess + shortfall) | Int64(shortfall * divisor != remainder)


def _round_and_pack(wide: Int64, exponent: Int64) -> Int64:
    """The bits for a 55-bit sticky significand whose exponent field would be exponent + 1."""
    field = max(exponent, 0)
    lost = field - exponent
    kept = wide >> lost
    kept |= Int64(kept << lost != wide)
    rounded = (kept + 1 + ((kept >> 2) & 1)) >> 2
    return Int64(min(UInt64((field << 52) + rounded), 0x7FF0000000000000))


def div64(a: Float64, b: Float64) -> Float64:
    a_size = magnitude(a)
    b_size = magnitude(b)
    top = normalized(a_size)
    bottom = normalized(b_size)
    doubled = significand(top) < significand(bottom)
    exponent = (top >> 52) - (bottom >> 52) + (1021 if doubled else 1022)
    quotient = from_bits(_round_and_pack(_sticky_quotient(top, bottom, doubled), exponent))
    # With a zero, an infinity or a NaN about, 1 stands in for any other number. The subtraction swaps 0 and infinity.
    a_is_regular = is_regular(a_size)
    b_is_regular = is_regular(b_size)
    inverse = INF_BITS - b_size
    special = from_bits(ONE_BITS if a_is_regular else a_size) * from_bits(ONE_BITS if b_is_regular else inverse)
    return times_sign(quotient if a_is_regular & b_is_regular else special, to_bits(a) ^ to_bits(b))


def sqrt64(x: Float64) -> Float64:
    bits = to_bits(x)
    normal = normalized(bits)
    exponent = (normal - ONE_BITS) >> 53
    reduced = normal - (exponent << 53)  # In [1, 4).
    guess = to_bits(near_root(from_bits(reduced)))
    # An integer n is the nearest to the root of m when -n < m - n*n <= n.
    root = guess - (ONE_BITS - UNIT)
    once = reduced << 52
    twice = reduced << 53
    remainder = (once if reduced < _TWO_BITS else twice) - root * root
    nearest = from_bits(guess + Int64(remainder > root) - Int64(remainder <= -root) + (exponent << 52))
    special = NAN if UInt64(bits) > 0x8000000000000000 else x
    return nearest if is_regular(bits) else special


def _rank(x: Float64) -> Int64:
    """An integer that orders as x does, with both zeros at 0."""
    bits = to_bits(x)
    negated = SIGN - bits
    return negated if bits < 0 else bits


# In each comparison the hardware rules out NaN, and the ranks tell subnormals apart.
def eq64(a: Float64, b: Float64) -> Bool:
    return (a == b) & (_rank(a) == _rank(b))


def lt64(a: Float64, b: Float64) -> Bool:
    return (a <= b) & (_rank(a) < _rank(b))


def le64(a: Float64, b: Float64) -> Bool:
    return (a <= b) & (_rank(a) <= _rank(b))


def floor64(x: Float64) -> Float64:
    # A subnormal has the floor of any other small number of its sign.
    is_subnormal = UInt64(magnitude(x) - 1) < 0x000FFFFFFFFFFFFF
    return normal_floor(from_bits(to_bits(x) | (UNIT if is_subnormal else 0)))


def ceil64(x: Float64) -> Float64:
    return times_sign(floor64(times_sign(x, SIGN)), SIGN)
