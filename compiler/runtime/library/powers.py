"""Powers and roots."""

from postc.bits import (
    INF_BITS,
    ONE_BITS,
    SIGN,
    from_bits,
    is_regular,
    magnitude,
    mantissa,
    normalized,
    power_of_two,
    significand,
    times_sign,
    to_bits,
)
from postc.coefficients import ONE_THIRD, cube_root_tail, inverse_cube_root_guess
from postc.exponential import exp_of_pair
from postc.logarithm import precise_log
from postc.pairs import ordered_sum, pair_product, pair_root, pair_square, plus_low, scaled, short_head
from postpyc.math import INF, NAN
from postyp import Float64, Int64, UInt64

_HUGE_EXPONENT = 1e20  # To this power, every base but 1 has overflowed or vanished.


def pow(x: Float64, y: Float64) -> Float64:
    x_size = magnitude(x)
    y_size = magnitude(y)
    bounded = max(min(y, _HUGE_EXPONENT), -_HUGE_EXPONENT)
    general = exp_of_pair(pair_product(precise_log(x_size), complex(bounded, 0.0)))
    extreme = INF if (x_size == 0) == (to_bits(y) < 0) else 0.0
    size = general if is_regular(x_size) else extreme

    from_units = significand(y_size) << ((y_size >> 52) - 1012)  # The units bit of y, and then its fraction.
    is_integer = (y_size >= ONE_BITS) & (from_units << 1 == 0)
    is_odd = from_units == SIGN
    signed = times_sign(size, to_bits(x) if is_odd else 0)
    is_complex = (to_bits(x) < 0) & is_regular(x_size) & (not is_integer)
    result = NAN if is_complex | (max(x_size, y_size) > INF_BITS) else signed
    return 1.0 if (y_size == 0) | (x == 1.0) else result


def _inverse_cube_root(m: Float64) -> Float64:
    """To 46 bits, for m in [1, 8)."""
    third = m * ONE_THIRD
    y = inverse_cube_root_guess(m)
    y += y * (ONE_THIRD - third * y * y * y)
    y += y * (ONE_THIRD - third * y * y * y)
    return y + y * (ONE_THIRD - third * y * y * y)


def cbrt(x: Float64) -> Float64:
    size = magnitude(x)
    bits = normalized(size)
    # The bias is a multiple of 3, and so is what keeps a subnormal's exponent positive here.
    n = Int64(UInt64((bits >> 52) + 60) // 3) - 361
    m = from_bits(bits - ((3 * n) << 52))
    inverse = _inverse_cube_root(m)
    inverse_square = inverse * inverse
    guess = short_head(m * inverse_square)
    shortfall = (m - guess * guess * guess) * (inverse * inverse_square)
    root = guess + guess * shortfall * cube_root_tail(shortfall)
    result = times_sign(root * power_of_two(n), to_bits(x))
    return result if is_regular(size) else x


def hypot(x: Float64, y: Float64) -> Float64:
    larger = max(magnitude(x), magnitude(y))
    smaller = min(magnitude(x), magnitude(y))
    long = normalized(larger)
    short = normalized(smaller)
    gap = max((short >> 52) - (long >> 52), -100)
    long_square = pair_square(complex(mantissa(long), 0.0))
    short_square = pair_square(complex(mantissa(short) * power_of_two(gap), 0.0))
    total = plus_low(ordered_sum(long_square.real, short_square.real), long_square.imag + short_square.imag)
    result = scaled(pair_root(total), (long >> 52) - 1023)
    special = INF if (larger == INF_BITS) | (smaller == INF_BITS) else NAN
    return result if larger < INF_BITS else special
