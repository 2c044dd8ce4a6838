"""Integer `**`, and Python's float `//` and `%` with every step at the operands' width."""

from postc.intrinsics import f32_bits, f32_from_bits, f64_bits, f64_from_bits
from postpyc.math import copysign, floor, fmod
from postyp import f32, f64, i64, u64


def unsigned_power(base: u64, exponent: u64) -> u64:
    result: u64 = 1
    while exponent != 0:
        result *= base if exponent & 1 else 1
        base *= base
        exponent >>= 1
    return result


def signed_power(base: i64, exponent: i64) -> i64:
    # The only reciprocals that are whole are those of 1 and -1, which are their own.
    power = i64(unsigned_power(u64(base), u64(exponent & 1 if exponent < 0 else exponent)))
    return 0 if exponent < 0 and base != 1 and base != -1 else power


def float_mod64(a: f64, b: f64) -> f64:
    remainder = fmod(a, b)
    if remainder == f64(0.0):
        return copysign(f64(0.0), b)
    return remainder + b if (remainder < f64(0.0)) != (b < f64(0.0)) else remainder


def float_floordiv64(a: f64, b: f64) -> f64:
    remainder = fmod(a, b)
    # Python also divides a by b for a zero divisor, and for the sign of a zero quotient; one division serves here.
    quotient = (a if b == f64(0.0) else a - remainder) / b
    if b == f64(0.0):
        return quotient
    if remainder != f64(0.0) and (remainder < f64(0.0)) != (b < f64(0.0)):
        quotient -= f64(1.0)
    if quotient == f64(0.0):
        return f64_from_bits((f64_bits(a) ^ f64_bits(b)) >> 63 << 63)
    whole = floor(quotient)
    return whole + f64(1.0) if quotient - whole > f64(0.5) else whole


def float_mod32(a: f32, b: f32) -> f32:
    remainder = fmod(a, b)
    if remainder == f32(0.0):
        return copysign(f32(0.0), b)
    return remainder + b if (remainder < f32(0.0)) != (b < f32(0.0)) else remainder


def float_floordiv32(a: f32, b: f32) -> f32:
    remainder = fmod(a, b)
    quotient = (a if b == f32(0.0) else a - remainder) / b
    if b == f32(0.0):
        return quotient
    if remainder != f32(0.0) and (remainder < f32(0.0)) != (b < f32(0.0)):
        quotient -= f32(1.0)
    if quotient == f32(0.0):
        return f32_from_bits((f32_bits(a) ^ f32_bits(b)) >> 31 << 31)
    whole = floor(quotient)
    return whole + f32(1.0) if quotient - whole > f32(0.5) else whole
