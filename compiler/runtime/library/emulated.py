"""IEEE 754 arithmetic and 64-bit division in integers alone, for a device that lacks the type.

A float is its bits, in the low end of a u64, and `width` is 32 or 64. Inside, a finite magnitude is an integer times a
power of two. Where that integer has lost low bits its last bit is set, which keeps it off every tie.

Both arms of a choice are worked out before it, so that it compiles to a select. A driver that runs invocations in
step runs both anyway, and compiles a select faster than a branch.
"""

from postyp import Bool, i32, i64, u32, u64

_TOP: u64 = 0x8000_0000_0000_0000
_LOW_WORD: u64 = 0xFFFF_FFFF


def _fraction_bits(width: i32) -> i32:
    return i32(52) if width == i32(64) else i32(23)


def _least_exponent(width: i32) -> i32:
    """That of the smallest subnormal."""
    return i32(-1074) if width == i32(64) else i32(-149)


def _sign(width: i32) -> u64:
    return _TOP if width == i32(64) else u64(0x8000_0000)


def _infinity(width: i32) -> u64:
    return u64(0x7FF0_0000_0000_0000) if width == i32(64) else u64(0x7F80_0000)


def _nan(width: i32) -> u64:
    return u64(0x7FF8_0000_0000_0000) if width == i32(64) else u64(0x7FC0_0000)


def _size(x: u64, width: i32) -> u64:
    return x & (_sign(width) - u64(1))


def _steps(size: u64, width: i32) -> i32:
    """How many times the spacing of floats has doubled, from the subnormals up to `size`."""
    return max(i32(size >> (_fraction_bits(width) & i32(63))) - i32(1), i32(0))


def _significand(size: u64, width: i32) -> u64:
    return size - (u64(_steps(size, width)) << (_fraction_bits(width) & i32(63)))


def _exponent(size: u64, width: i32) -> i32:
    return _steps(size, width) + _least_exponent(width)


def _leading_zeros(x: u64) -> i32:
    """At most 63."""
    high = u32(x >> 32)
    low = u32(x)
    word = low if high == u32(0) else high
    count = i32(32) if high == u32(0) else i32(0)
    step = i32(16) if word < u32(0x1_0000) else i32(0)
    word, count = word << step, count + step
    step = i32(8) if word < u32(0x100_0000) else i32(0)
    word, count = word << step, count + step
    step = i32(4) if word < u32(0x1000_0000) else i32(0)
    word, count = word << step, count + step
    return count + i32(word < u32(0x8000_0000)) + i32(word < u32(0x4000_0000)) + i32(word < u32(0x2000_0000))


def _rounded(integer: u64, exponent: i32, width: i32) -> u64:
    """The magnitude nearest to integer * 2**exponent, ties to even."""
    zeros = _leading_zeros(integer)
    top = integer << (zeros & i32(63))
    fraction_bits = _fraction_bits(width) & i32(63)
    steps = exponent - zeros + i32(63) - fraction_bits - _least_exponent(width)
    dropped = i32(63) - fraction_bits - min(steps, i32(0))
    kept = top >> dropped
    rest = top << (i32(64) - dropped)  # A count outside the width gives 0.
    # The hidden bit, and a carry out of the fraction, land in the exponent's field.
    bits = (u64(u32(min(max(steps, i32(0)), i32(2047)))) << fraction_bits) + kept + u64(rest | (kept & u64(1)) > _TOP)
    finite = min(bits, _infinity(width))
    return u64(0) if integer == u64(0) else finite


def add(a: u64, b: u64, width: i32) -> u64:
    swaps = _size(a, width) < _size(b, width)
    first = b if swaps else a
    large = _size(first, width)
    small = _size(a if swaps else b, width)
    subtracts = (a ^ b) & _sign(width) != u64(0)
    room = (i32(62) - _fraction_bits(width)) & i32(63)
    gap = min(_steps(large, width) - _steps(small, width), i32(63)) & i32(63)
    whole = _significand(small, width) << room
    term = (whole >> gap) | u64((whole >> gap) << gap != whole)
    total = (_significand(large, width) << room) + (u64(0) - term if subtracts else term)
    finite = _rounded(total, _exponent(large, width) - room, width) | (first & _sign(width))
    cancels = subtracts & (large == small)
    nan = _nan(width)
    special = nan if cancels else first
    regular = u64(0) if cancels else finite
    return special if large >= _infinity(width) else regular


def _high_product(a: u64, b: u64) -> u64:
    """The upper half of a * b, whose last bit is set if the lower half is not zero."""
    low = (a & _LOW_WORD) * (b & _LOW_WORD)
    middle = (a >> 32) * (b & _LOW_WORD) + (low >> 32)
    other = (a & _LOW_WORD) * (b >> 32) + (middle & _LOW_WORD)
    return ((a >> 32) * (b >> 32) + (middle >> 32) + (other >> 32)) | u64(u32(low) | u32(other) != u32(0))


def mul(a: u64, b: u64, width: i32) -> u64:
    large = max(_size(a, width), _size(b, width))
    small = min(_size(a, width), _size(b, width))
    # If the larger is subnormal too, the product is zero however many of its bits are lost.
    room = (i32(63) - _fraction_bits(width)) & i32(63)
    zeros = _leading_zeros(_significand(small, width)) & i32(63)
    product = _high_product(_significand(large, width) << room, _significand(small, width) << zeros)
    finite = _rounded(product, _exponent(large, width) + _exponent(small, width) + i32(64) - room - zeros, width)
    nan = _nan(width)
    special = nan if small == u64(0) else large
    return (special if large >= _infinity(width) else finite) | ((a ^ b) & _sign(width))


def div(a: u64, b: u64, width: i32) -> u64:
    top = _size(a, width)
    bottom = _size(b, width)
    top_zeros = (_leading_zeros(_significand(top, width)) - i32(1)) & i32(63)
    bottom_zeros = (_leading_zeros(_significand(bottom, width)) - i32(1)) & i32(63)
    remainder = _significand(top, width) << top_zeros
    divisor = _significand(bottom, width) << bottom_zeros
    digits = _fraction_bits(width) + i32(4)
    quotient = u64(0)
    left = digits
    while left != i32(0):
        fits = remainder >= divisor
        quotient = quotient << 1 | u64(fits)
        remainder = (remainder - divisor if fits else remainder) << 1
        left -= i32(1)
    exponent = _steps(top, width) - _steps(bottom, width) - top_zeros + bottom_zeros - digits + i32(1)
    size = _rounded(quotient | u64(remainder != u64(0)), exponent, width)
    infinity = _infinity(width)
    size = infinity if (top == infinity) | (bottom == u64(0)) else size
    signed = (u64(0) if bottom == infinity else size) | ((a ^ b) & _sign(width))
    nan = _nan(width)
    is_invalid = (max(top, bottom) > infinity) | ((top == bottom) & ((top == u64(0)) | (top == infinity)))
    return nan if is_invalid else signed


def sqrt(x: u64, width: i32) -> u64:
    zeros = _leading_zeros(_significand(x, width))
    zeros -= (_exponent(x, width) - zeros) & i32(1)  # which makes the exponent even
    pairs = _significand(x, width) << (zeros & i32(63))
    digits = _fraction_bits(width) + i32(3)
    root = u64(0)
    remainder = u64(0)
    left = digits
    while left != i32(0):
        remainder = remainder << 2 | pairs >> 62
        trial = root << 2 | u64(1)
        fits = remainder >= trial
        remainder = remainder - trial if fits else remainder
        root = root << 1 | u64(fits)
        pairs <<= 2
        left -= i32(1)
    exponent = ((_exponent(x, width) - zeros) >> 1) + i32(32) - digits
    regular = _rounded(root | u64(remainder != u64(0)), exponent, width)
    nan = _nan(width)
    special = x if (_size(x, width) == u64(0)) | (x == _infinity(width)) else nan
    return regular if x - u64(1) < _infinity(width) - u64(1) else special


def _rank(x: u64, width: i32) -> i64:
    """An integer that orders as x does, with both zeros at 0."""
    size = i64(_size(x, width))
    return size if x & _sign(width) == u64(0) else -size


def _are_numbers(a: u64, b: u64, width: i32) -> Bool:
    return (_size(a, width) <= _infinity(width)) & (_size(b, width) <= _infinity(width))


def eq(a: u64, b: u64, width: i32) -> Bool:
    return ((a == b) & (_size(a, width) <= _infinity(width))) | (_size(a | b, width) == u64(0))


def lt(a: u64, b: u64, width: i32) -> Bool:
    return _are_numbers(a, b, width) & (_rank(a, width) < _rank(b, width))


def le(a: u64, b: u64, width: i32) -> Bool:
    return _are_numbers(a, b, width) & (_rank(a, width) <= _rank(b, width))


def _whole(x: u64, to_nearest: Bool, width: i32) -> u64:
    """x rounded to a whole number: to the nearest, ties to even, or else down."""
    size = _size(x, width)
    dropped = -_exponent(size, width)
    integer = _significand(size, width)
    kept = integer >> dropped
    rest = integer << (i32(64) - dropped)
    nearest_is_away = rest | (kept & u64(1)) > _TOP
    floor_is_away = (x != size) & (kept << dropped != integer)
    whole = _rounded(kept + u64(nearest_is_away if to_nearest else floor_is_away), i32(0), width) | (x ^ size)
    return x if dropped <= i32(0) else whole


def floor(x: u64, width: i32) -> u64:
    return _whole(x, False, width)


def ceil(x: u64, width: i32) -> u64:
    return _whole(x ^ _sign(width), False, width) ^ _sign(width)


def rint(x: u64, width: i32) -> u64:
    return _whole(x, True, width)


def resize(x: u64, width: i32) -> u64:
    """x as a float of the other width."""
    other = i32(96) - width
    size = _size(x, width)
    finite = _rounded(_significand(size, width), _exponent(size, width), other)
    infinity, nan, sign = _infinity(other), _nan(other), _sign(other)
    special = infinity if size == _infinity(width) else nan
    return (finite if size < _infinity(width) else special) | (u64(0) if x == size else sign)


def from_unsigned(integer: u64, width: i32) -> u64:
    return _rounded(integer, i32(0), width)


def from_signed(integer: i64, width: i32) -> u64:
    return _rounded(u64(abs(integer)), i32(0), width) | (_sign(width) & u64(integer >> 63))


def to_integer(x: u64, width: i32) -> u64:
    """x truncated, in two's complement. It must fit."""
    size = _size(x, width)
    exponent = _exponent(size, width)
    integer = _significand(size, width) << exponent | _significand(size, width) >> -exponent
    return integer if x == size else u64(0) - integer


def unsigned_quotient(a: u64, b: u64) -> u64:
    is_short = (a | b) >> 32 == u64(0)
    short = u64(u32(a) // u32(b))
    gap = _leading_zeros(b) - _leading_zeros(a)
    left = i32(-1) if is_short else gap
    b <<= left & i32(63)
    quotient = u64(0)
    while left >= i32(0):
        fits = a >= b
        quotient = quotient << 1 | u64(fits)
        a = a - b if fits else a
        b >>= 1
        left -= i32(1)
    return short if is_short else quotient


def signed_quotient(a: i64, b: i64) -> i64:
    quotient = i64(unsigned_quotient(u64(abs(a)), u64(abs(b))))
    return -quotient if a ^ b < 0 else quotient
