"""Slices of local arrays, which are views, and keep their array alive."""

from postpyc import vectorize
from postyp import Int64


@vectorize
def store_reaches_the_array(n: Int64) -> Int64:
    cells = [1, 2, 3, 4]
    view = cells[::-2]
    view[n % 2] = 9
    cells[1] += 10
    return cells[3] * 10000 + cells[1] * 100 + view[1]


@vectorize
def slice_of_a_display(n: Int64) -> Int64:
    total = 0
    for x in [2, 3, 5, 7, 11, 13][n::2]:
        total = total * 20 + x
    return total


@vectorize
def step_far_past_the_end(n: Int64) -> Int64:
    cells = [n] * 8
    back, on = cells[-1:n:-4294967296], cells[n::134217728]
    total = 0
    for i in range(min(n, len(back))):
        total = total * 3 + back[i]
    for i in range(min(n, len(on))):
        total = total * 3 + on[i]
    return total + (back[1] + on[3] if len(back) > 1 else 0)


@vectorize
def slice_keeps_the_previous_array(n: Int64) -> Int64:
    previous = [-1, -2]
    total = 0
    for i in range(n):
        current = [i, i * 2, i * 3]
        total = total * 3 + previous[1] - current[0]
        previous = current[1:]
    return total


@vectorize
def chosen_slice_keeps_its_array(n: Int64, k: Int64) -> Int64:
    kept = [0, 0]
    for i in range(n):
        fresh = [i, i * i, 7]
        kept = fresh[::-1][:2] if i == k else kept[::-1]
    return kept[0] * 100 + kept[1]


@vectorize
def bounds_read_the_previous_array(n: Int64) -> Int64:
    cells = [1]
    total = 0
    for i in range(n):
        cells = [i, i + 1, i + 2, i + 3][cells[0] % 3 :]
        total = total * 5 + len(cells)
    return total


@vectorize
def iterated_slice_outlives_its_maker(n: Int64) -> Int64:
    cells = [0, n, 2]
    total = 0
    for _ in range(3):
        for x in cells[1:]:
            cells = [5, x + 1, total]
            total = total * 2 + x
    return total
