"""Exponentials: x is split as n * ln(2) + r, and exp(r) comes from a polynomial."""

from postc.bits import nearest_integer, power_of_two, small_float
from postc.coefficients import LN2_HIGH, LN2_LOW, LOG2_E_HIGH, exp_tail
from postc.pairs import exact_sum, head, ordered_sum, pair_product, plus_low, rounded, scaled
from postyp import Complex128, Float64, Int64

_EXP_LIMIT = 750.0  # Past this, every exponential has overflowed or vanished.
_EXP2_LIMIT = 1100.0
_EXPM1_CEILING = 710.0  # Above this, the result has overflowed.
_EXPM1_FLOOR = -40.0  # Below this, the result rounds to -1.
_EXPM1_SMALL = 1e-10  # Below this, two terms of the series are enough, and a pair would cancel too far.
_EXPM1_TINY = 5e-17  # Below this, the result rounds to x.


def _exp_near_zero(r: Complex128) -> Complex128:
    """exp(r), for abs(r) up to a little over ln(2) / 2. Both are pairs of a high and a low part, not complex numbers.

    The low part of the result is near the high part's last bit.
    """
    whole = rounded(r)
    high = head(whole)
    low = (r.real - high) + r.imag
    main = ordered_sum(high, 0.5 * high * high)
    rest = (low + 0.5 * low * (high + whole)) + whole * whole * whole * exp_tail(whole)
    growth = ordered_sum(main.real, main.imag + rest)
    return plus_low(ordered_sum(1.0, growth.real), growth.imag)


def doublings(x: Float64) -> Int64:
    """The n that brings exp(x) / 2**n nearest to 1."""
    return nearest_integer(x * LOG2_E_HIGH)


def exp_over_power(x: Complex128, n: Int64) -> Complex128:
    """exp(x) / 2**n, where n is doublings(x)."""
    count = small_float(n)
    return _exp_near_zero(complex(x.real - count * LN2_HIGH, x.imag - count * LN2_LOW))


def exp_of_pair(x: Complex128) -> Float64:
    """For any x but NaN whose low part is under 2**-23 of its high part."""
    high = max(min(x.real, _EXP_LIMIT), -_EXP_LIMIT)
    n = doublings(high)
    return scaled(exp_over_power(complex(high, x.imag if high == x.real else 0.0), n), n)


def exp(x: Float64) -> Float64:
    result = exp_of_pair(complex(x, 0.0))
    return result if x == x else x


def exp2(x: Float64) -> Float64:
    bounded = max(min(x, _EXP2_LIMIT), -_EXP2_LIMIT)
    n = nearest_integer(bounded)
    r = pair_product(complex(bounded - small_float(n), 0.0), complex(LN2_HIGH, LN2_LOW))
    result = scaled(_exp_near_zero(r), n)
    return result if x == x else x


def expm1(x: Float64) -> Float64:
    bounded = max(min(x, _EXPM1_CEILING), _EXPM1_FLOOR)
    n = doublings(bounded)
    power = exp_over_power(complex(bounded, 0.0), n)
    difference = plus_low(exact_sum(power.real, -power_of_two(-min(n, 200))), power.imag)
    general = 2.0 * rounded(difference) * power_of_two(n - 1)  # n may be 1024.
    series = x + 0.5 * x * x
    result = series if abs(x) < _EXPM1_SMALL else general
    return result if abs(x) >= _EXPM1_TINY else x
