"""Constants of portable math. Written by scripts/derive_coefficients.py: change that, and run it."""

from postyp import Array, Float64, UInt64

LN2_HIGH = 0.6931471805598903  # 42 bits
LN2_LOW = 5.497923018708371e-14
LOG2_E_HIGH = 1.4426950408889634  # 53 bits
LOG2_E_LOW = 2.0355273740931033e-17
LOG10_E_HIGH = 0.4342944819032518  # 53 bits
LOG10_E_LOW = 1.098319650216765e-17
QUARTER_PI_HIGH = 0.7853981633974483  # 50 bits
QUARTER_PI_LOW = 3.061616997868383e-17
TWO_THIRDS_HIGH = 0.6666666666666666  # 53 bits
TWO_THIRDS_LOW = 3.700743415417188e-17
TWO_FIFTHS_HIGH = 0.4  # 53 bits
TWO_FIFTHS_LOW = -2.2204460492503132e-17
ROOT_HALF = 0.7071067811865476
TAN_EIGHTH_PI = 0.41421356237309503
ONE_THIRD = 0.3333333333333333
SINE_LEADING = -0.1640625
ARCTANGENT_LEADING = -0.328125

# The bits of 2/pi, with the binary point after the first word.
TWO_OVER_PI: Array[UInt64] = [
    0x0000000000000000,
    0xA2F9836E4E441529,
    0xFC2757D1F534DDC0,
    0xDB6295993C439041,
    0xFE5163ABDEBBC561,
    0xB7246E3A424DD2E0,
    0x06492EEA09D1921C,
    0xFE1DEB1CB129A73E,
    0xE88235F52EBB4484,
    0xE99C7026B45F7E41,
    0x3991D639835339F4,
    0x9C845F8BBDF9283B,
    0x1FF897FFDE05980F,
    0xEF2F118B5A0A6D1F,
    0x6D367ECF27CB09B7,
    0x4F463F669E5FEA2D,
    0x7527BAC7EBE5F17B,
    0x3D0739F78A5292EA,
    0x6BFB5FB11F8D5D08,
    0x56033046FC7B6BAB,
]


def exp_tail(x: Float64) -> Float64:
    """(exp(x) - 1 - x - x**2/2) / x**3, within 2**-55 on [-0.3468, 0.3468]."""
    p = 2.0911274821900127e-09
    p = 2.510043897623718e-08 + x * p
    p = 2.7557282889212767e-07 + x * p
    p = 2.7557268347499137e-06 + x * p
    p = 2.480158731719623e-05 + x * p
    p = 0.0001984126986312606 + x * p
    p = 0.0013888888888886543 + x * p
    p = 0.008333333333330048 + x * p
    p = 0.041666666666666664 + x * p
    return 0.16666666666666669 + x * p


def log_tail(x: Float64) -> Float64:
    """(2*atanh(s) - 2*s) / s**3, where x = s**2, within 2**-54 on [0, 0.0295]."""
    p = 0.13089629160674623
    p = 0.13268485680654427 + x * p
    p = 0.1538625044794019 + x * p
    p = 0.18181795442371984 + x * p
    p = 0.2222222239356661 + x * p
    p = 0.2857142857079543 + x * p
    p = 0.4000000000000089 + x * p
    return 0.6666666666666666 + x * p


def precise_log_tail(x: Float64) -> Float64:
    """(2*atanh(s) - 2*s - 2*s**3/3 - 2*s**5/5) / s**7, where x = s**2, within 2**-55 on [0, 0.0295]."""
    p = 0.10619513826521365
    p = 0.10472668590281624 + x * p
    p = 0.11766058763899855 + x * p
    p = 0.13333314516515007 + x * p
    p = 0.1538461552641044 + x * p
    p = 0.18181818181294213 + x * p
    p = 0.2222222222222296 + x * p
    return 0.2857142857142857 + x * p


def sine_tail(x: Float64) -> Float64:
    """(sin(r) - r) / r**3 - SINE_LEADING, where x = r**2, within 2**-62 on [0, 0.617]."""
    p = -7.586682497157786e-13
    p = 1.6058531370931902e-10 + x * p
    p = -2.505210623088241e-08 + x * p
    p = 2.755731921933466e-06 + x * p
    p = -0.0001984126984126506 + x * p
    p = 0.008333333333333331 + x * p
    return -0.0026041666666666665 + x * p


def cosine_tail(x: Float64) -> Float64:
    """(cos(r) - 1 + r**2/2) / r**4, where x = r**2, within 2**-58 on [0, 0.617]."""
    p = -1.1382611119025631e-11
    p = 2.087614597263508e-09 + x * p
    p = -2.755731727031051e-07 + x * p
    p = 2.480158729876295e-05 + x * p
    p = -0.0013888888888887395 + x * p
    return 0.041666666666666664 + x * p


def arctangent_tail(x: Float64) -> Float64:
    """(atan(t) - t) / t**3 - ARCTANGENT_LEADING, where x = t**2, within 2**-59 on [0, 0.1716]."""
    p = 0.01628357235648259
    p = -0.0345685906686069 + x * p
    p = 0.045515165635903104 + x * p
    p = -0.052304374642516874 + x * p
    p = 0.05878926715756726 + x * p
    p = -0.066664246872465 + x * p
    p = 0.07692296363979952 + x * p
    p = -0.09090908753118594 + x * p
    p = 0.11111111105147764 + x * p
    p = -0.14285714285659748 + x * p
    p = 0.19999999999999804 + x * p
    return -0.005208333333333332 + x * p


def inverse_cube_root_guess(x: Float64) -> Float64:
    """1 / cbrt(x), within 2**-8 on [1, 8]."""
    p = -0.00010790352720438857
    p = 0.002967073319555683 + x * p
    p = -0.03233586898392608 + x * p
    p = 0.1792104144854146 + x * p
    p = -0.5538784978606232 + x * p
    return 1.3994427296412673 + x * p


def cube_root_tail(x: Float64) -> Float64:
    """(1 / cbrt(1 - x) - 1) / x, within 2**-47 on [-1e-06, 0.0001]."""
    p = 0.17286089713584016
    p = 0.2222222214388647 + x * p
    return 0.33333333333333715 + x * p
