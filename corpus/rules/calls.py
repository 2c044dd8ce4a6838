"""Calls between functions and kernels."""

from postpyc import guvectorize, vectorize
from postyp import Array, Float64, Int64

_BASE = 7


def _digits(a: Int64, /, b: Int64 = 2, c: Int64 = _BASE + 1, *, d: Int64 = -1) -> Int64:
    return ((a * 20 + b) * 20 + c) * 20 + d


def _next(counter: Array[Int64]) -> Int64:
    counter[0] += 1
    return counter[0]


def _half(x: Float64) -> Float64:
    x /= 2
    return x


def _fill(a: Array[Int64], value: Int64) -> None:
    for i in range(len(a)):
        if i == value:
            return
        a[i] = value


def _is_even(n: Int64) -> bool:
    return True if n == 0 else _is_odd(n - 1)


def _is_odd(n: Int64) -> bool:
    return n != 0 and _is_even(n - 1)


def _nested_cells(depth: Int64, outer: Array[Int64]) -> Int64:
    own = [depth, outer[0] + 1]
    if depth > 0:
        outer[1] += _nested_cells(depth - 1, own)
    return own[0] + own[1] * 2


def _count(a: Array[Int64]) -> Int64:
    return len(a)


@vectorize
def keywords_and_defaults(x: Int64, y: Int64) -> Int64:
    return _digits(x) + _digits(x, y) * 3 + _digits(y, c=x) * 5 + _digits(1, d=x, b=y) * 7


@vectorize
def keywords_in_the_order_written(x: Int64) -> Int64:
    counter = [x]
    return _digits(_next(counter), d=_next(counter), c=_next(counter), b=_next(counter))


@vectorize
def default_is_not_a_local(_BASE: Int64) -> Int64:
    return _digits(_BASE)


@vectorize
def scalars_pass_by_value(n: Int64, x: Float64) -> Float64:
    return _half(x) + x + _half(n)


@vectorize
def early_return_of_nothing(n: Int64) -> Int64:
    cells = [9] * 4
    _fill(cells, n)
    return cells[0] + cells[1] * 10 + cells[2] * 100 + cells[3] * 1000


@vectorize
def recursion(n: Int64) -> Int64:
    return n if n < 2 else recursion(n - 1) + recursion(n - 2)


@vectorize
def mutual_recursion(n: Int64) -> bool:
    return _is_even(abs(n))


@vectorize
def each_call_has_its_own_arrays(n: Int64) -> Int64:
    cells = [0, 0]
    return _nested_cells(n % 5, cells) * 1000 + cells[1]


@guvectorize("(n),(n)->()")
def dot(a: Array[Float64], b: Array[Float64], out: Array[Float64]) -> None:
    out[0] = 0.0
    for i in range(len(a)):
        out[0] += a[i] * b[i]


@guvectorize("(m,n),(n)->(m)")
def kernel_calls_kernel(matrix: Array[Float64], vector: Array[Float64], out: Array[Float64]) -> None:
    cell = [0.0]
    for i in range(len(matrix)):
        dot(matrix[i], vector, cell)
        out[i] = cell[0] + recursion(i % 4)


@guvectorize("(m,n)->()")
def helper_at_two_ranks(a: Array[Int64], out: Array[Int64]) -> None:
    out[0] = _count(a) * 10 + (_count(a[0]) if len(a) else 0)


def undecorated(a: Array[Float64], scale: Float64, flag: bool) -> Float64:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * scale if flag else a[i]
    return total
