"""The forms of assignment, and the order in which their parts are evaluated."""

from postpyc import vectorize
from postyp import Array, Float64, Int64


def _bump(cell: Array[Int64]) -> Int64:
    cell[0] += 1
    return cell[0]


@vectorize
def swap(a: Int64, b: Int64) -> Int64:
    a, b = b, a
    (a, b), c = (a + b, a), b
    return a * 10000 + b * 100 + c


@vectorize
def targets_left_to_right(k: Int64) -> Int64:
    cells = [0, 0, 0]
    i = 0
    i, cells[i] = k % 3, 7
    cells[i], i = cells[i] + 1, 1
    return cells[0] * 1000 + cells[1] * 100 + cells[2] * 10 + i


@vectorize
def chained(k: Int64) -> Int64:
    cells = [5, 5, 5]
    i = 0
    cells[i] = i = cells[i] = k % 3
    return cells[0] * 1000 + cells[1] * 100 + cells[2] * 10 + i


@vectorize
def chained_tuples(a: Int64, b: Int64) -> Int64:
    a, b = c, a = b + 1, a - 1
    return a * 10000 + b * 100 + c


@vectorize
def chained_converts_for_each_target(n: Int64) -> Float64:
    x: Float64
    x = m = n
    return x / 4 + (m & 1)


@vectorize
def same_target_twice(a: Int64, b: Int64) -> Int64:
    x, x = a, b
    return x


@vectorize
def value_before_the_index(k: Int64) -> Int64:
    cells = [k, k, k, k]
    counter = [0]
    cells[_bump(counter)] = _bump(counter) * 10
    return cells[1] * 100 + cells[2]


@vectorize
def augmented_index_once(k: Int64) -> Int64:
    cells = [k, k + 1, k + 2, k + 3]
    counter = [0]
    cells[_bump(counter)] += _bump(counter) * 10
    return cells[1] * 10000 + cells[2] * 100 + counter[0]


@vectorize
def augmented_loads_first(k: Int64) -> Int64:
    cell = [k]
    cell[0] += _bump(cell) * 100
    k += (k := 50)
    return cell[0] * 100 + k


@vectorize
def every_augmented_operator(a: Int64, b: Int64) -> Float64:
    a += 20
    a -= b
    a *= 3
    a //= 2
    a **= 2
    a %= 1001
    a <<= 3
    a |= 5
    a ^= b
    a >>= 1
    a &= 0xFFF
    x = float(a)
    x /= 8
    return x


@vectorize
def walrus_order(a: Int64) -> Int64:
    return a + (a := a * 2) * 10 + a * 100 + (a := 1) + a


@vectorize
def walrus_in_one_arm(a: Int64, b: Int64) -> Int64:
    r = (a := a + 10) if a > b else (b := b + 20)
    return r * 10000 + a * 100 + b


@vectorize
def annotation_below_the_first_assignment(n: Int64) -> Float64:
    x = n
    x: Float64 = x + 0.5
    return x
