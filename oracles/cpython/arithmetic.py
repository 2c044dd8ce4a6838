"""The arithmetic that is too long to write inline, on plain Python numbers.

A narrow float is held in a Python float. Computing + - * / or a square root there and rounding again is exact, because
each format has more than twice the precision, plus two bits, of the next narrower one.
"""

from __future__ import annotations

import math
import struct
from collections.abc import Callable
from ctypes import c_float

Rounding = Callable[[float], float]

_HALF, _SINGLE, _DOUBLE, _WORD, _LONG = (struct.Struct(code) for code in "efdIQ")


def round64(x: float) -> float:
    return x


def round32(x: float) -> float:
    return c_float(x).value


def round16(x: float) -> float:
    try:
        return _HALF.unpack(_HALF.pack(x))[0]
    except OverflowError:
        return math.copysign(math.inf, x)


def sticky_float(n: int) -> float:
    """A float that rounds to a narrower format as `n` would: any bits that are lost leave a 1 in the last place."""
    lost = n.bit_length() - 53
    if lost <= 0:
        return float(n)
    kept = n >> lost
    return math.ldexp(kept | (kept << lost != n), lost)


def truncate(x: float, low: int, high: int) -> int:
    if x != x:
        return 0
    return low if x <= low else high if x >= high else int(x)


def floor_divide(a: int, b: int) -> int:
    return a // b if b else 0


def modulo(a: int, b: int) -> int:
    return a % b if b else 0


def shift_left(a: int, count: int, bits: int) -> int:
    return a << count if 0 <= count < bits else 0


def shift_right(a: int, count: int, bits: int) -> int:
    return a >> (count if 0 <= count < bits else bits)


def integer_power(base: int, exponent: int, bits: int) -> int:
    if exponent >= 0:
        return pow(base, exponent, 1 << bits)
    return base ** (exponent & 1) if base in (1, -1) else 0


def divide(a: float, b: float) -> float:
    return a / b if b else a * math.copysign(math.inf, b)


def sqrt(x: float) -> float:
    return math.sqrt(x) if x >= 0 else math.nan


def fmod(a: float, b: float) -> float:
    return math.fmod(a, b) if b and math.isfinite(a) else math.nan


def copysign(x: float, sign: float) -> float:
    return math.copysign(x, sign) if sign == sign else abs(x)


def floor(x: float) -> float:
    return math.copysign(math.floor(x), x) if math.isfinite(x) else x


def ceil(x: float) -> float:
    return math.copysign(math.ceil(x), x) if math.isfinite(x) else x


def nearest(x: float) -> float:
    return math.copysign(round(x), x) if math.isfinite(x) else x


def float_modulo(a: float, b: float, rounded: Rounding) -> float:
    rest = fmod(a, b)
    if not rest:
        return math.copysign(0.0, b)
    return rounded(rest + b) if (b < 0) != (rest < 0) else rest


def float_floor_divide(a: float, b: float, rounded: Rounding) -> float:
    if not b:
        return divide(a, b)
    rest = fmod(a, b)
    quotient = rounded(rounded(a - rest) / b)
    if rest and (b < 0) != (rest < 0):
        quotient = rounded(quotient - 1.0)
    if not quotient:
        return math.copysign(0.0, a / b)
    whole = floor(quotient)
    return rounded(whole + 1.0) if rounded(quotient - whole) > 0.5 else whole


def round_parts(z: complex, rounded: Rounding) -> complex:
    return complex(rounded(z.real), rounded(z.imag))


def complex_multiply(x: complex, y: complex, rounded: Rounding) -> complex:
    a, b, c, d = x.real, x.imag, y.real, y.imag
    return complex(rounded(rounded(a * c) - rounded(b * d)), rounded(rounded(a * d) + rounded(b * c)))


def complex_divide(x: complex, y: complex, rounded: Rounding) -> complex:
    a, b, c, d = x.real, x.imag, y.real, y.imag
    if abs(c) >= abs(d):
        ratio = rounded(divide(d, c))
        scale, real, imag = c + rounded(d * ratio), a + rounded(b * ratio), b - rounded(a * ratio)
    else:
        ratio = rounded(divide(c, d))
        scale, real, imag = rounded(c * ratio) + d, rounded(a * ratio) + b, rounded(b * ratio) - a
    scale = rounded(scale)
    return complex(rounded(divide(rounded(real), scale)), rounded(divide(rounded(imag), scale)))


def complex_power(z: complex, exponent: int, rounded: Rounding) -> complex:
    result = 1 + 0j
    for position in range(exponent.bit_length()):
        if abs(exponent) >> position & 1:
            result = complex_multiply(result, z, rounded)
        z = complex_multiply(z, z, rounded)
    return complex_divide(1 + 0j, result, rounded) if exponent < 0 else result


def complex_abs(z: complex, hypot: Callable[[float, float], float]) -> float:
    return hypot(z.real, z.imag)


def f64_bits(x: float) -> int:
    return _LONG.unpack(_DOUBLE.pack(x))[0]


def f64_from_bits(bits: int) -> float:
    return _DOUBLE.unpack(_LONG.pack(bits))[0]


def f32_bits(x: float) -> int:
    return _WORD.unpack(_SINGLE.pack(x))[0]


def f32_from_bits(bits: int) -> float:
    return _SINGLE.unpack(_WORD.pack(bits))[0]
