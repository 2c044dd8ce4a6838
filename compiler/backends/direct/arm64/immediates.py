"""The constants that fit the fields of AArch64's instructions. Each function returns the field's bits, or None."""

from functools import cache

from ....ir.types import float_bits


def addend_field(value: int) -> int | None:
    """An addition takes 12 bits, which a 13th shifts left by 12."""
    if 0 <= value < 1 << 12:
        return value
    return 1 << 12 | value >> 12 if 0 < value < 1 << 24 and not value & 0xFFF else None


def mask_field(value: int, bits: int) -> int | None:
    """A logical operation takes a rotated run of ones in an element of 2 to 64 bits, which is repeated.

    The field is N, `immr` and `imms`. The rotation is `immr`. The leading ones of `imms` give the element's size, with
    N for 64, and its other bits the length of the run.
    """
    if not 0 < value < (1 << bits) - 1:
        return None
    size = bits
    while size > 2 and value >> size // 2 == value & (1 << size // 2) - 1:
        size //= 2
        value >>= size
    ones, doubled = value.bit_count(), value << size | value
    start = (doubled & ~(doubled << 1)) >> size  # the bits at which a run starts
    if start.bit_count() != 1:
        return None
    return (size == 64) << 12 | (1 - start.bit_length()) % size << 6 | -2 * size & 0x3F | ones - 1


def float_field(value: int, bits: int) -> int | None:
    """`fmov` takes a sign, 3 bits of exponent and 4 of fraction. `value` is the bits of a float that is `bits` wide."""
    return _floats(bits).get(value)


def float_of(field: int) -> float:
    return (-1) ** (field >> 7) * (1 + (field & 15) / 16) * 2.0 ** ((field >> 4 & 7 ^ 4) - 3)


@cache
def _floats(bits: int) -> dict[int, int]:
    return {float_bits("<d" if bits == 64 else "<f", float_of(field)): field for field in range(256)}


def fits_offset(offset: int, size: int) -> bool:
    """A load or a store of `size` bytes takes 9 signed bits, or 12 unsigned bits that count in units of its size."""
    return -256 <= offset < 256 or offset in range(0, size << 12, size)
