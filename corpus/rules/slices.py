"""Slices of the arrays that a kernel is given."""

from postpyc import guvectorize
from postyp import Array, Float64, Int8, Int64, UInt8, UInt64


def _digest(a: Array[Int64]) -> Int64:
    digest = len(a)
    for i in range(len(a)):
        digest = (digest * 31 + a[i]) % 1000003
    return digest


def _total(a: Array[Float64]) -> Float64:
    return a[0] + _total(a[1:]) if len(a) else 0.0


def _number(a: Array[Int64], first: Int64) -> None:
    for i in range(len(a)):
        a[i] = first + i


@guvectorize("(n)->(),(),(),(),()")
def constant_bounds(
    a: Array[Int64], whole: Array[Int64], tail: Array[Int64], head: Array[Int64], end: Array[Int64], mid: Array[Int64]
) -> None:
    whole[0] = _digest(a[:])
    tail[0] = _digest(a[1:])
    head[0] = _digest(a[:-1])
    end[0] = _digest(a[-2:None])
    mid[0] = _digest(a[2:4])


@guvectorize("(n)->(),(),(),()")
def constant_steps(a: Array[Int64], even: Array[Int64], back: Array[Int64], odd: Array[Int64], far: Array[Int64]) -> None:
    even[0] = _digest(a[::2])
    back[0] = _digest(a[::-1])
    odd[0] = _digest(a[-2:0:-2])
    far[0] = _digest(a[1::9223372036854775807]) + 7 * _digest(a[::-9223372036854775808])


@guvectorize("(n)->()")
def every_bound_and_step(a: Array[Int64], out: Array[Int64]) -> None:
    out[0] = 0
    for step in range(-3, 4):
        if step != 0:
            for i in range(-len(a) - 2, len(a) + 3):
                out[0] = (out[0] * 7 + _digest(a[i::step]) * 3 + _digest(a[:i:step])) % 1000003
                out[0] += _digest(a[i:2:step]) + 5 * _digest(a[-3:i:step])


@guvectorize("(n),(),(),(),()->()")
def bounds_of_every_kind(a: Array[Int64], i: Int8, u: UInt8, w: UInt64, flag: bool, out: Array[Int64]) -> None:
    out[0] = _digest(a[i:u]) + 3 * _digest(a[flag:w]) + 5 * _digest(a[:: UInt8(255 - u)])


@guvectorize("(n),()->()")
def unsigned_bound_is_not_negative(a: Array[Int64], w: UInt64, out: Array[Int64]) -> None:
    far = 18446744073709551615 - w
    out[0] = len(a[far:]) * 10000 + len(a[:far]) * 100 + len(a[::far]) * 10 + len(a[far::-1])


@guvectorize("(m,n),()->()")
def rows_and_columns(a: Array[Int64], k: Int64, out: Array[Int64]) -> None:
    out[0] = 0
    for j in range(a.shape[1]):
        out[0] = out[0] * 3 + _digest(a[:, j]) + _digest(a[k::-2, -1 - j])
    for i in range(len(a)):
        out[0] = out[0] * 3 + _digest(a[i, k:]) + _digest(a[i][:k])


@guvectorize("(k,m,n)->()")
def several_axes(a: Array[Int64], out: Array[Int64]) -> None:
    block = a[1:, ::-1]
    out[0] = block.ndim * 1000 + block.shape[0] * 100 + block.shape[1] * 10 + block.shape[-1]
    for j in range(a.shape[1]):
        for row in a[::-1, j, 1::2]:
            out[0] = out[0] * 3 % 1009 + _digest(row)
        for row in block[:, j]:
            out[0] += _digest(row)


@guvectorize("(m,n)->()")
def empty_slice_keeps_its_other_axes(a: Array[Int64], out: Array[Int64]) -> None:
    out[0] = a[3:1].shape[1] * 100 + len(a[:, 9:]) * 10 + a[:0, 1:].shape[1]


@guvectorize("(n),()->()")
def slices_of_slices(a: Array[Int64], k: Int64, out: Array[Int64]) -> None:
    out[0] = _digest(a[::-1][k:][::2]) + 3 * _digest(a[1:][::-2][::-1])
    if len(a) > 2:
        out[0] += a[1:][-1] * 10 + a[::-2][1]


@guvectorize("(n),()->()")
def rebound_in_a_loop(a: Array[Int64], k: Int64, out: Array[Int64]) -> None:
    out[0] = 0
    while len(a) > 0:
        out[0] = out[0] * 5 + a[0]
        if a[-1] > k:
            a = a[::-1]
        a = a[1:] if a[0] % 2 else a[:-1]


@guvectorize("(n)->()")
def passed_down_a_recursion(a: Array[Float64], out: Array[Float64]) -> None:
    out[0] = _total(a[::-1])


@guvectorize("(n),()->()")
def bounds_are_read_once_and_in_order(a: Array[Int64], k: Int64, out: Array[Int64]) -> None:
    view = a[(k := k - 1) : (k := k + 4) : (k := k % 2 + 1)]
    k += 1
    out[0] = _digest(view) * 10 + k


@guvectorize("(m,n)->(m,n)")
def stores_through_a_slice(a: Array[Int64], out: Array[Int64]) -> None:
    for j in range(a.shape[1]):
        _number(out[::-1, j], j * 10)
    for row in out[1::2, 1:]:
        for j in range(len(row)):
            row[::-1][j] += a[0, j] * 100


def overlapping_slices(a: Array[Int64], b: Array[Int64]) -> None:
    ahead, behind = a[1:], a[:-1]
    for i in range(len(ahead)):
        ahead[i] += behind[i]
    mirrored = b[::-1]
    for i in range(len(b)):
        b[i] = mirrored[i] + i
