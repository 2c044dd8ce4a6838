"""Hyperbolic functions and their inverses, by their definitions, in pairs so that cancellation costs nothing."""

from postc.bits import power_of_two, times_sign, to_bits
from postc.coefficients import ONE_THIRD
from postc.exponential import doublings, exp_over_power
from postc.logarithm import log_of_pair
from postc.pairs import exact_sum, ordered_sum, pair_product, pair_quotient, pair_root, pair_square, plus_low, rounded
from postpyc.math import INF, NAN
from postyp import Complex128, Float64, Int64

_TINY = 1e-9  # Below this, each odd function rounds to x.
_SMALL = 2e-5  # Below this, two terms of a series are enough, and pairs would cancel too far.
_LARGE = 1e10  # Above this, sqrt(x*x + 1) and sqrt(x*x - 1) are as good as x.
_SINH_LIMIT = 710.6  # Past this, sinh and cosh have overflowed.
_TANH_LIMIT = 20.0  # Past this, tanh rounds to 1.
_ONE_SIXTH = 0.5 * ONE_THIRD


def _odd(x: Float64, cubic: Float64, general: Float64) -> Float64:
    """An odd function that starts x + cubic * x**3, and is `general` at abs(x) away from 0."""
    size = abs(x)
    series = size + cubic * size * size * size
    result = times_sign(series if size < _SMALL else general, to_bits(x))
    return result if size >= _TINY else x


def _half_sum_of_exponentials(x: Float64, sign: Float64) -> Float64:
    """(exp(abs(x)) + sign * exp(-abs(x))) / 2."""
    size = min(abs(x), _SINH_LIMIT)
    n = doublings(size)
    rising = exp_over_power(complex(size, 0.0), n)
    falling = pair_quotient(complex(sign * power_of_two(-2 * min(n, 100)), 0.0), rising)
    total = plus_low(ordered_sum(rising.real, falling.real), rising.imag + falling.imag)
    return 2.0 * rounded(total) * power_of_two(n - 2)  # n may be 1025.


def sinh(x: Float64) -> Float64:
    return _odd(x, _ONE_SIXTH, _half_sum_of_exponentials(x, -1.0))


def cosh(x: Float64) -> Float64:
    result = _half_sum_of_exponentials(x, 1.0)
    return result if x == x else x


def tanh(x: Float64) -> Float64:
    twice = 2.0 * min(abs(x), _TANH_LIMIT)
    n = doublings(twice)
    power = exp_over_power(complex(twice, 0.0), n)
    one = power_of_two(-n)
    below = plus_low(ordered_sum(power.real, -one), power.imag)
    above = plus_low(ordered_sum(power.real, one), power.imag)
    result = times_sign(rounded(pair_quotient(below, above)), to_bits(x))
    return result if abs(x) >= _TINY else x


def _log_of_sum_with_root(x: Float64, square: Complex128) -> Float64:
    """log(x + sqrt(square)), where `square` is x*x + 1 or x*x - 1, and x is not negative."""
    root = pair_root(square)
    total = plus_low(exact_sum(x, root.real), root.imag)
    tidy = ordered_sum(total.real, total.imag)
    is_large = x > _LARGE
    result = log_of_pair(complex(x if is_large else tidy.real, 0.0 if is_large else tidy.imag), Int64(is_large))
    return result if x < INF else x


def asinh(x: Float64) -> Float64:
    square = pair_square(complex(x, 0.0))
    return _odd(x, -_ONE_SIXTH, _log_of_sum_with_root(abs(x), plus_low(exact_sum(square.real, 1.0), square.imag)))


def acosh(x: Float64) -> Float64:
    result = _log_of_sum_with_root(x, pair_product(complex(x - 1.0, 0.0), ordered_sum(x, 1.0)))
    return result if x >= 1.0 else NAN


def atanh(x: Float64) -> Float64:
    size = abs(x)
    ratio = pair_quotient(ordered_sum(1.0, size), ordered_sum(1.0, -size))
    inside = 0.5 * log_of_pair(ordered_sum(ratio.real, ratio.imag), 0)
    outside = INF if size == 1.0 else NAN
    return _odd(x, ONE_THIRD, inside if size < 1.0 else outside)
