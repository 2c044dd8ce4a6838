"""Logarithms: x is split as 2**n * m, and log(m) is the series of 2 * atanh(s), with s = (m - 1) / (m + 1)."""

from postc.bits import (
    INF_BITS,
    from_bits,
    is_regular,
    magnitude,
    normalized,
    power_of_two,
    small_float,
    to_bits,
)
from postc.coefficients import (
    LN2_HIGH,
    LN2_LOW,
    LOG2_E_HIGH,
    LOG2_E_LOW,
    LOG10_E_HIGH,
    LOG10_E_LOW,
    ROOT_HALF,
    TWO_FIFTHS_HIGH,
    TWO_FIFTHS_LOW,
    TWO_THIRDS_HIGH,
    TWO_THIRDS_LOW,
    log_tail,
    precise_log_tail,
)
from postc.pairs import exact_sum, ordered_sum, pair_product, pair_quotient, pair_square, plus_low, rounded
from postpyc.math import INF, NAN
from postyp import Complex128, Float64, Int64

_LOG1P_TINY = 5e-17  # Below this, the result rounds to x.


def _exponent(bits: Int64) -> Int64:
    """The n that leaves m between sqrt(1/2) and sqrt(2)."""
    return (bits - to_bits(ROOT_HALF)) >> 52


def _ratio(bits: Int64, n: Int64, low: Float64) -> Complex128:
    """s, for an m that has `low` added to it."""
    offset = from_bits(bits - (n << 52)) - 1.0
    return pair_quotient(ordered_sum(offset, low), plus_low(ordered_sum(2.0, offset), low))


def _plus_doublings(logarithm: Complex128, n: Int64) -> Complex128:
    count = small_float(n)
    return plus_low(ordered_sum(count * LN2_HIGH, logarithm.real), logarithm.imag + count * LN2_LOW)


def _log_of_ratio(s: Complex128, n: Int64) -> Complex128:
    whole = rounded(s)
    square = whole * whole
    return _plus_doublings(complex(2.0 * s.real, 2.0 * s.imag + whole * square * log_tail(square)), n)


def _natural_log(x: Float64) -> Complex128:
    bits = normalized(to_bits(x))
    n = _exponent(bits)
    return _log_of_ratio(_ratio(bits, n, 0.0), n)


def log_of_pair(x: Complex128, extra_doublings: Int64) -> Float64:
    """log(x * 2**extra_doublings), for a positive normal x whose low part is near its high part's last bit."""
    bits = to_bits(x.real)
    n = _exponent(bits)
    low = x.imag * power_of_two(-min(n, 1000))
    return rounded(_log_of_ratio(_ratio(bits, n, low), n + extra_doublings))


def precise_log(size: Int64) -> Complex128:
    """The logarithm to 68 bits of the number with these magnitude bits, since `pow` magnifies its error 745 times."""
    bits = normalized(size)
    n = _exponent(bits)
    s = _ratio(bits, n, 0.0)
    square = pair_square(s)
    z = rounded(square)
    inner = ordered_sum(TWO_FIFTHS_HIGH, TWO_FIFTHS_LOW + z * precise_log_tail(z))
    upper = pair_product(square, inner)
    outer = plus_low(ordered_sum(TWO_THIRDS_HIGH, upper.real), upper.imag + TWO_THIRDS_LOW)
    tail = pair_product(square, outer)
    factor = plus_low(ordered_sum(2.0, tail.real), tail.imag)
    return _plus_doublings(pair_product(s, factor), n)


def _within_domain(x: Float64, result: Float64) -> Float64:
    """`result` where x is positive and finite, and elsewhere what every logarithm gives."""
    pole = -INF if magnitude(x) == 0 else NAN
    special = x if to_bits(x) == INF_BITS else pole
    return result if is_regular(to_bits(x)) else special


def log(x: Float64) -> Float64:
    return _within_domain(x, rounded(_natural_log(x)))


def log2(x: Float64) -> Float64:
    return _within_domain(x, rounded(pair_product(_natural_log(x), complex(LOG2_E_HIGH, LOG2_E_LOW))))


def log10(x: Float64) -> Float64:
    return _within_domain(x, rounded(pair_product(_natural_log(x), complex(LOG10_E_HIGH, LOG10_E_LOW))))


def log1p(x: Float64) -> Float64:
    total = exact_sum(1.0, x)
    result = _within_domain(total.real, log_of_pair(total, 0))
    return result if abs(x) >= _LOG1P_TINY else x
