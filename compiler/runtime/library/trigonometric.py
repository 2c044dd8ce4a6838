"""Sine, cosine and tangent. Every angle past pi/4 is reduced in integers, by Payne and Hanek's method."""

from postc.bits import from_bits, magnitude, significand, small_float, times_sign, to_bits
from postc.coefficients import QUARTER_PI_HIGH, QUARTER_PI_LOW, SINE_LEADING, TWO_OVER_PI, cosine_tail, sine_tail
from postc.pairs import odd_series, ordered_sum, pair_product, pair_quotient, plus_low, rounded, short_head
from postpyc.math import INF, NAN
from postyp import Complex128, Float64, Int64, UInt64

_TINY = 1e-9  # Below this, sin and tan round to x.
_CHUNK = 2.2737367544323206e-13  # 2**-42
_CHUNK_SQUARED = _CHUNK * _CHUNK
_CHUNK_CUBED = _CHUNK_SQUARED * _CHUNK


def _high_product(a: UInt64, b: UInt64) -> UInt64:
    """The top 64 bits of the 128-bit product."""
    a_low = a & 0xFFFFFFFF
    b_low = b & 0xFFFFFFFF
    a_high = a >> 32
    b_high = b >> 32
    first = a_low * b_high + ((a_low * b_low) >> 32)
    second = a_high * b_low + (first & 0xFFFFFFFF)
    return a_high * b_high + (first >> 32) + (second >> 32)


def _joined(first: UInt64, second: UInt64, skipped: Int64) -> UInt64:
    """The 64 bits that start `skipped` bits into two words."""
    return (first << skipped) | (second >> (64 - skipped))


def _radians(high: UInt64, low: UInt64) -> Complex128:
    """The low 126 bits of a 128-bit number, read as a signed fraction of a right angle."""
    first = small_float(Int64(high << 2) >> 22) * _CHUNK
    second = small_float(Int64(((high & 0xFFFFF) << 22) | (low >> 42))) * _CHUNK_SQUARED
    third = small_float(Int64(low & 0x3FFFFFFFFFF)) * _CHUNK_CUBED
    right_angle = complex(2.0 * QUARTER_PI_HIGH, 2.0 * QUARTER_PI_LOW)
    return pair_product(plus_low(ordered_sum(first, second), third), right_angle)


def _reduced(x: Float64) -> Complex128:
    """abs(x) less the nearest multiple of pi/2. The last two bits of the low part hold that multiple modulo 4.

    Bits of 2/pi before a window of 192 add only whole turns, and those after it add too little to matter: no
    Float64 is nearer than 2**-62 right angles to a multiple.
    """
    size = magnitude(x)
    start = max((size >> 52) - 1013, 0)
    word = start >> 6
    skipped = start & 63
    second_word = TWO_OVER_PI[word + 1]
    third_word = TWO_OVER_PI[word + 2]
    top = _joined(TWO_OVER_PI[word], second_word, skipped)
    middle = _joined(second_word, third_word, skipped)
    bottom = _joined(third_word, TWO_OVER_PI[word + 3], skipped)

    digits = UInt64(significand(size))
    carried = _high_product(digits, bottom)
    low = digits * middle + carried
    high = digits * top + _high_product(digits, middle) + UInt64(low < carried)

    angle = _radians(high, low)
    quadrant = Int64((high + 0x2000000000000000) >> 62)
    tagged = from_bits((to_bits(angle.imag) & -4) | quadrant)
    absolute = abs(x)
    is_small = absolute < QUARTER_PI_HIGH
    return complex(absolute if is_small else angle.real, 0.0 if is_small else tagged)


def _quadrant(angle: Complex128) -> Int64:
    return to_bits(angle.imag) & 3


def _sine(angle: Complex128) -> Complex128:
    whole = rounded(angle)
    return odd_series(angle, SINE_LEADING, sine_tail(whole * whole))


def _cosine(angle: Complex128) -> Complex128:
    whole = rounded(angle)
    high = short_head(whole)
    low = (angle.real - high) + angle.imag
    square = whole * whole
    rest = square * square * cosine_tail(square) - 0.5 * low * (high + whole)
    return plus_low(ordered_sum(1.0, -0.5 * (high * high)), rest)


def _shifted_sine(x: Float64, right_angles: Int64) -> Float64:
    """sin(abs(x) + right_angles * pi/2)."""
    angle = _reduced(x)
    quadrant = _quadrant(angle) + right_angles
    sine = rounded(_sine(angle))
    cosine = rounded(_cosine(angle))
    result = times_sign(sine if quadrant & 1 == 0 else cosine, quadrant << 62)
    return result if abs(x) < INF else NAN


def sin(x: Float64) -> Float64:
    result = times_sign(_shifted_sine(x, 0), to_bits(x))
    return x if abs(x) < _TINY else result


def cos(x: Float64) -> Float64:
    return _shifted_sine(x, 1)


def tan(x: Float64) -> Float64:
    angle = _reduced(x)
    quadrant = _quadrant(angle)
    sine = _sine(angle)
    cosine = _cosine(angle)
    is_even = quadrant & 1 == 0
    ratio = rounded(pair_quotient(sine if is_even else cosine, cosine if is_even else sine))
    result = times_sign(ratio, to_bits(x) ^ (quadrant << 63))
    defined = result if abs(x) < INF else NAN
    return x if abs(x) < _TINY else defined
