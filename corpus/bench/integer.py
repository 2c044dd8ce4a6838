"""Integer arithmetic: division, loops of unknown length, and wrapping."""

from postpyc import guvectorize, vectorize
from postyp import Array, Int32, Int64, UInt64


@vectorize
def gcd(a: Int64, b: Int64) -> Int64:
    while b != 0:
        remainder = a % b
        a = b
        b = remainder
    return a


@vectorize
def collatz_steps(n: Int64) -> Int64:
    steps = 0
    while n > 1:
        if n % 2 == 0:
            n = n // 2
        else:
            n = 3 * n + 1
        steps += 1
    return steps


@vectorize
def clock_digits(seconds: Int64) -> Int64:
    """The time of day, as the decimal number HHMMSS."""
    return seconds // 3600 % 24 * 10000 + seconds // 60 % 60 * 100 + seconds % 60


@vectorize
def mix_bits(x: UInt64) -> UInt64:
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB
    return x ^ (x >> 31)


@guvectorize([], "(n)->()")
def rolling_hash(codes: Array[Int32], out: Array[Int64]) -> None:
    value = 0
    for i in range(len(codes)):
        value = (value * 31 + codes[i]) % 1000003
    out[0] = value
