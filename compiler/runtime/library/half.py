"""Float16 to and from its bits. No step meets a subnormal that matters, so a flushing device gets these right."""

from postc.intrinsics import f32_bits, f32_from_bits, f64_bits
from postyp import f32, f64, u16, u32, u64

_INFINITY: u64 = 0x7C00
_NAN: u64 = 0x7E00
_REBIAS: u64 = (1023 - 15) << 52
_SMALLEST_NORMAL: u64 = (1023 - 14) << 52
_SUBNORMAL_UNIT: f32 = 5.9604644775390625e-08  # 2**-24


def to_half(x: f64) -> u16:
    """Round to nearest even."""
    bits = f64_bits(x)
    magnitude = bits & 0x7FFF_FFFF_FFFF_FFFF
    is_normal = magnitude >= _SMALLEST_NORMAL
    significand = magnitude & 0xF_FFFF_FFFF_FFFF | 0x10_0000_0000_0000
    # A carry out of the fraction lands in the exponent, which is just where it belongs.
    unrounded = magnitude - _REBIAS if is_normal else significand
    dropped = 42 if is_normal else min(1051 - (magnitude >> 52), 63)
    rounded = (unrounded + (u64(1) << dropped - 1) - 1 + (unrounded >> dropped & 1)) >> dropped
    return u16(bits >> 48 & 0x8000 | (_NAN if x != x else min(rounded, _INFINITY)))


def from_half(half: u16) -> f32:
    magnitude = u32(half) & u32(0x7FFF)
    rebias = u32(255 - 31) if magnitude >= u32(0x7C00) else u32(127 - 15)
    normal = (magnitude << 13) + (rebias << 23)
    subnormal = f32_bits(f32(magnitude) * _SUBNORMAL_UNIT)
    return f32_from_bits(u32(half) >> 15 << 31 | (normal if magnitude >= u32(0x400) else subnormal))
