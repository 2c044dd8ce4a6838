"""Correctly rounded Float32 operations, done in Float64, where every Float32 is normal.

Float64 has more than twice the precision, so rounding a sum, a product or a root twice does no harm.
"""

from postc.bits import INF_BITS, from_bits, normal_floor, times_sign, to_bits
from postc.intrinsics import f32_bits, f32_from_bits
from postc.newton import near_root, reciprocal
from postpyc.math import INF, NAN
from postyp import Bool, Float32, Float64, Int32, Int64, UInt32

_SIGN: Int32 = -0x80000000
_SMALLEST_NORMAL = 1.1754943508222875e-38  # 2**-126
# From 2**-97 up, Float64 numbers are spaced as the Float32 subnormals are.
_GRID = 6.310887241768095e-30
_GRID_BITS = 0x39E0000000000000


def widen(x: Float32) -> Float64:
    bits = Int64(Int32(f32_bits(x)))
    subnormal = times_sign(from_bits(_GRID_BITS | (bits & 0x007FFFFF)) - _GRID, bits)
    normal = Float64(x)
    return subnormal if bits & 0x7F800000 == 0 else normal


def narrow(x: Float64) -> Float32:
    size = abs(x)
    subnormal = f32_from_bits(UInt32(to_bits(size + _GRID) | ((to_bits(x) >> 32) & 0x80000000)))
    normal = Float32(x)
    return subnormal if size < _SMALLEST_NORMAL else normal


def add32(a: Float32, b: Float32) -> Float32:
    return narrow(widen(a) + widen(b))


def mul32(a: Float32, b: Float32) -> Float32:
    return narrow(widen(a) * widen(b))


def div32(a: Float32, b: Float32) -> Float32:
    top = widen(a)
    bottom = widen(b)
    # The estimate is within 4 Float64 ULP, and a quotient is on a Float32 tie or over 16 from one.
    # So rounding off four bits puts it back on the tie, or leaves it on its own side.
    estimate = top * reciprocal(bottom)
    spread = estimate * 17.0
    quotient = spread - (spread - estimate)
    special = top * from_bits(INF_BITS - to_bits(bottom))  # The subtraction swaps 0 and infinity.
    product = abs(top * bottom)
    return narrow(quotient if (product > 0.0) & (product < INF) else special)


def sqrt32(x: Float32) -> Float32:
    wide = widen(x)
    root = near_root(wide)  # No root is within 4 Float64 ULP of a Float32 tie.
    special = NAN if wide < 0.0 else wide
    return Float32(root if (wide > 0.0) & (wide < INF) else special)


def _rank(x: Float32) -> Int32:
    """An integer that orders as x does, with both zeros at 0."""
    bits = Int32(f32_bits(x))
    negated = _SIGN - bits
    return negated if bits < Int32(0) else bits


# In each comparison the hardware rules out NaN, and the ranks tell subnormals apart.
def eq32(a: Float32, b: Float32) -> Bool:
    return (a == b) & (_rank(a) == _rank(b))


def lt32(a: Float32, b: Float32) -> Bool:
    return (a <= b) & (_rank(a) < _rank(b))


def le32(a: Float32, b: Float32) -> Bool:
    return (a <= b) & (_rank(a) <= _rank(b))


def floor32(x: Float32) -> Float32:
    return Float32(normal_floor(widen(x)))


def ceil32(x: Float32) -> Float32:
    return Float32(-normal_floor(-widen(x)))
