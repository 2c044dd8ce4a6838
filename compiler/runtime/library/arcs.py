"""Inverse trigonometric functions, each as the angle of a point."""

from postc.bits import INF_BITS, magnitude, mantissa, normalized, power_of_two, times_sign, to_bits
from postc.coefficients import ARCTANGENT_LEADING, QUARTER_PI_HIGH, QUARTER_PI_LOW, TAN_EIGHTH_PI, arctangent_tail
from postc.pairs import odd_series, ordered_sum, pair_product, pair_quotient, pair_root, plus_low, rounded, scaled
from postpyc.math import NAN
from postyp import Bool, Complex128, Float64, Int64

_TINY = 1e-9  # Below this, asin and atan round to x.
_HUGE = 1e20  # Above this, atan rounds to pi/2.
_WIDEST_GAP = 100  # Between two exponents. Past it, an angle is as good as its tangent, or as an axis.
_BEYOND_ANY_EXPONENT = 5000


def _angle(rise: Complex128, run: Complex128, leftward: Bool) -> Complex128:
    """The angle of the point (run, rise), or of (-run, rise) if `leftward`. Neither is negative.

    It is a multiple of pi/4, plus or minus the arctangent of a number no larger than tan(pi/8).
    """
    is_steep = rise.real > run.real
    short = run if is_steep else rise
    long = rise if is_steep else run
    # Near the diagonal, turn the point back by pi/4.
    turn = 1.0 if short.real > TAN_EIGHTH_PI * long.real else 0.0
    top = plus_low(ordered_sum(-turn * long.real, short.real), short.imag - turn * long.imag)
    bottom = plus_low(ordered_sum(long.real, turn * short.real), long.imag + turn * short.imag)
    tangent = pair_quotient(top, bottom)
    whole = rounded(tangent)
    arc = odd_series(tangent, ARCTANGENT_LEADING, arctangent_tail(whole * whole))

    direction = 1.0 if is_steep == leftward else -1.0
    level = 4.0 if leftward else 0.0
    eighths = (2.0 if is_steep else level) + direction * turn
    total = ordered_sum(eighths * QUARTER_PI_HIGH, direction * arc.real)
    return plus_low(total, eighths * QUARTER_PI_LOW + direction * arc.imag)


def _other_leg(size: Float64) -> Complex128:
    """sqrt(1 - size**2)."""
    return pair_root(pair_product(ordered_sum(1.0, -size), ordered_sum(1.0, size)))


def asin(x: Float64) -> Float64:
    size = abs(x)
    result = times_sign(rounded(_angle(complex(size, 0.0), _other_leg(size), False)), to_bits(x))
    defined = result if size <= 1.0 else NAN
    return x if size < _TINY else defined


def acos(x: Float64) -> Float64:
    size = abs(x)
    result = rounded(_angle(_other_leg(size), complex(size, 0.0), to_bits(x) < 0))
    return result if size <= 1.0 else NAN


def atan(x: Float64) -> Float64:
    size = abs(x)
    result = times_sign(rounded(_angle(complex(min(size, _HUGE), 0.0), complex(1.0, 0.0), False)), to_bits(x))
    return result if size >= _TINY else x


def _order(size: Int64, bits: Int64, order_of_zero: Int64) -> Int64:
    """The exponent field of normalized bits, with infinity and zero far from every other number."""
    field = bits >> 52
    non_zero = field if size < INF_BITS else _BEYOND_ANY_EXPONENT
    return order_of_zero if size == 0 else non_zero


def atan2(y: Float64, x: Float64) -> Float64:
    y_size = magnitude(y)
    x_size = magnitude(x)
    rise = normalized(y_size)
    run = normalized(x_size)
    # A zero y is the smaller even beside a zero x.
    gap = _order(y_size, rise, -2 * _BEYOND_ANY_EXPONENT) - _order(x_size, run, -_BEYOND_ANY_EXPONENT)
    kept = max(min(gap, _WIDEST_GAP), -_WIDEST_GAP)
    leftward = to_bits(x) < 0
    angle = _angle(complex(mantissa(rise) * power_of_two(kept), 0.0), complex(mantissa(run), 0.0), leftward)
    owed = max(min(gap - kept, 0), -1100)
    result = times_sign(scaled(angle, 0 if leftward else owed), to_bits(y))
    return NAN if max(x_size, y_size) > INF_BITS else result
