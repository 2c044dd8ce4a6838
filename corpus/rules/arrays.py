"""Indexing, views and local arrays."""

from postpyc import guvectorize, vectorize
from postyp import Array, Float64, Int8, Int64, UInt8, UInt64


def _total(a: Array[Float64]) -> Float64:
    total = 0.0
    for x in a:
        total += x
    return total


def _scale(row: Array[Int64], by: Int64) -> None:
    for i in range(len(row)):
        row[i] *= by


@guvectorize("(m,n)->(n,m)")
def both_index_forms(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(a.shape[0]):
        for j in range(a.shape[1]):
            out[j, i] = a[i][j] * 10
            out[j][i] += a[-1 - i, -1 - j]


@guvectorize("(k,m,n)->(k)")
def rows_of_rows(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(len(a)):
        out[i] = a[i].ndim
        for row in a[i]:
            for x in row:
                out[i] = out[i] * 3 % 1009 + x
        for j in range(a[i].shape[0]):
            out[i] += len(a[i, j])


@guvectorize("(k,m,n)->()")
def shapes(a: Array[Int64], out: Array[Int64]) -> None:
    out[0] = a.ndim * 100000 + len(out) * 10000 + a.shape[-1] * 1000 + a.shape[0] * 100 + a.shape[1] * 10 + len(a)


@guvectorize("(m,n)->(m,n)")
def stores_through_a_row(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(len(a)):
        row = out[i]
        for j in range(len(row)):
            row[j] = a[i, j]
        _scale(out[i], i + 2)


@guvectorize("(n),(n)->(n)")
def views_change_places(a: Array[Int64], b: Array[Int64], out: Array[Int64]) -> None:
    for i in range(len(out)):
        out[i] = a[i] * 100 + (a if b[i] > 2 else b)[-1]
        a, b = b, a


@guvectorize("(m,n)->()")
def row_kept_from_a_loop(a: Array[Float64], out: Array[Float64]) -> None:
    best = [-100.0]
    for row in a:
        if _total(row) > _total(best):
            best = row
    out[0] = _total(best) + len(best)


@guvectorize("(n),(n)->()")
def iterated_array_is_read_once(a: Array[Int64], b: Array[Int64], out: Array[Int64]) -> None:
    out[0] = 0
    for x in a:
        a = b
        out[0] = out[0] * 3 + x + a[0]


@guvectorize("(n)->(n)")
def some_elements_unwritten(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(0, len(a), 2):
        out[i] = a[i]


@guvectorize("(),(n)->()")
def scalar_core_as_an_array(x: Array[Int64], a: Array[Int64], out: Array[Int64]) -> None:
    out[-1] = x[0] * 100 + x[-1] * 10 + len(x) + len(a)


@vectorize
def index_of_every_kind(i: Int8, u: UInt8, w: UInt64, flag: bool) -> Int64:
    cells = [1, 2, 3, 4, 5, 6, 7, 8, 9]
    return cells[i] * 1000 + cells[u] * 100 + cells[w] * 10 + cells[flag]


@vectorize
def unsigned_index_is_not_negative(u: UInt8) -> Int64:
    cells = [0] * 300
    cells[250 + u % 5] = 7
    return cells[UInt8(250 + u % 5)]


@vectorize
def assignment_makes_a_view(n: Int64) -> Int64:
    a = [1, 2, 3]
    b = c = a
    b[n % 3] = 9
    c[0] += 10
    return a[0] * 100 + a[1] * 10 + a[2]


@vectorize
def iteration_sees_stores(n: Int64) -> Int64:
    cells = [n, 1, 1, 1]
    i = 0
    for x in cells:
        i += 1
        cells[i % 4] += x
    return cells[0] * 100 + cells[3]


@vectorize
def array_is_new_each_turn(n: Int64) -> Int64:
    total = 0
    for i in range(n):
        cells = [1] * 3
        cells[i % 3] += i
        total = total * 2 + cells[0] + cells[1] + cells[2]
    return total


@vectorize
def new_array_from_the_old(n: Int64) -> Int64:
    pair = [0, 1]
    for _ in range(n):
        pair = [pair[1], pair[0] + pair[1]]
    return pair[0] * 100 + pair[1]


@vectorize
def previous_array_lives_on(n: Int64) -> Int64:
    previous = [-1, -2]
    total = 0
    for i in range(n):
        current = [i, i * 2]
        total = total * 3 + previous[1] - current[0]
        previous = current
    return total


@vectorize
def three_generations_live(n: Int64) -> Int64:
    oldest = middle = newest = [0]
    for i in range(n):
        oldest, middle, newest = middle, newest, [i + 1]
        newest[0] += oldest[0]
    return oldest[0] * 10000 + middle[0] * 100 + newest[0]


@vectorize
def one_array_kept_of_many(n: Int64, k: Int64) -> Int64:
    kept = [0, 0]
    for i in range(n):
        fresh = [i, i * i]
        if i == k:
            kept = fresh
        fresh[0] += 50
    return kept[0] * 100 + kept[1]


@vectorize
def iterated_array_outlives_its_maker(n: Int64) -> Int64:
    cells = [n, 2]
    total = 0
    for _ in range(3):
        for x in cells:
            cells = [x + 1, total]
            total = total * 2 + x
    return total


@vectorize
def one_variable_two_lengths(n: Int64) -> Int64:
    cells = [1, 2] if n > 2 else [3, 4, 5]
    if n % 2:
        cells = [6] * 5
    return len(cells) * 10 + cells[-1]


@vectorize
def element_type_from_the_receiver(n: Int64) -> Float64:
    cells: Array[Float64] = [n, 1]
    cells[1] /= 4
    return cells[1] + _total([n, 2]) / 8


@vectorize
def repeated_element_is_evaluated_once(n: Int64) -> Int64:
    cells = [(n := n + 1)] * 3
    return cells[0] * 100 + cells[2] * 10 + n
