"""Numbers of about 77 bits, as the unevaluated sum of two Float64.

A pair is a Complex128 whose real part is the high part. The low part need not be below the high part's last bit:
each result is right to about 2**-52 of the larger low part, or 2**-77 of itself if that is more.
"""

from postc.bits import INF_BITS, from_bits, power_of_two, to_bits
from postc.newton import inverse_root, reciprocal
from postyp import Complex128, Float64, Int64


def head(x: Float64) -> Float64:
    """The first 26 bits of x. The product of two heads is exact."""
    return from_bits(to_bits(x) & -0x8000000)


def short_head(x: Float64) -> Float64:
    """The first 16 bits of x. Its cube is exact, with 5 bits to spare."""
    return from_bits(to_bits(x) & -0x2000000000)


def rounded(a: Complex128) -> Float64:
    return a.real + a.imag


def ordered_sum(large: Float64, small: Float64) -> Complex128:
    """The exact sum, where `large` is zero or has no lower exponent than `small`."""
    high = large + small
    return complex(high, (large - high) + small)


def exact_sum(a: Float64, b: Float64) -> Complex128:
    high = a + b
    b_share = high - a
    return complex(high, (a - (high - b_share)) + (b - b_share))


def plus_low(a: Complex128, low: Float64) -> Complex128:
    """a + low, where low is small beside a."""
    return complex(a.real, a.imag + low)


def pair_sum(a: Complex128, b: Complex128) -> Complex128:
    return plus_low(exact_sum(a.real, b.real), a.imag + b.imag)


def pair_product(a: Complex128, b: Complex128) -> Complex128:
    a_head = head(a.real)
    b_head = head(b.real)
    a_rest = (a.real - a_head) + a.imag
    b_rest = (b.real - b_head) + b.imag
    return complex(a_head * b_head, a_head * b_rest + a_rest * rounded(b))


def pair_square(a: Complex128) -> Complex128:
    a_head = head(a.real)
    return complex(a_head * a_head, ((a.real - a_head) + a.imag) * (a_head + rounded(a)))


def pair_quotient(a: Complex128, b: Complex128) -> Complex128:
    inverse = reciprocal(rounded(b))
    high = head(rounded(a) * inverse)
    b_head = head(b.real)
    remainder = ((a.real - high * b_head) + a.imag) - high * ((b.real - b_head) + b.imag)
    return complex(high, remainder * inverse)


def pair_root(a: Complex128) -> Complex128:
    square = rounded(a)
    inverse = inverse_root(square)
    high = head(square * inverse)
    remainder = (a.real - high * high) + a.imag
    slope = 0.5 * inverse
    low = remainder * slope
    return complex(high, low + (remainder - low * (high + high + low)) * slope)


def odd_series(x: Complex128, leading: Float64, rest: Float64) -> Complex128:
    """x + x**3 * (leading + rest), where `leading` has at most 5 bits and `rest` is small beside it."""
    whole = rounded(x)
    high = short_head(whole)
    low = (x.real - high) + x.imag
    square = whole * whole
    cube_low = low * (square + high * (high + whole))
    main = ordered_sum(high, leading * (high * high * high))
    return plus_low(main, (low + leading * cube_low) + square * whole * rest)


def scaled(a: Complex128, n: Int64) -> Float64:
    """a * 2**n, rounded once even if it is subnormal. For a positive normal a, and n above -2000."""
    bits = to_bits(rounded(a))
    field = (bits >> 52) + n
    normal = bits + (n << 52)
    # Adding what scales to the smallest normal number rounds to the spacing of the subnormals.
    threshold = power_of_two(-1022 - n)
    subnormal = to_bits(rounded(plus_low(ordered_sum(threshold, a.real), a.imag))) - to_bits(threshold)
    finite = normal if field > 0 else subnormal
    return from_bits(finite if field < 2047 else INF_BITS)
