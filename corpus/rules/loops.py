"""Loops, their exits and their variables."""

from postpyc import guvectorize, vectorize
from postyp import Array, Float64, Int64


@vectorize
def range_with_any_step(start: Int64, stop: Int64, step: Int64) -> Int64:
    total = 0
    for i in range(start, stop, step or 5):
        total = total * 3 + i
    return total


@vectorize
def range_counting_down(n: Int64) -> Int64:
    total = 0
    for i in range(n, -3, -2):
        total = total * 7 + i
    return total


@vectorize
def range_near_the_limits(a: Int64, step: Int64) -> Int64:
    count = 0
    last = 0
    for last in range(9223372036854775799 + a, 9223372036854775807, abs(step) + 1):
        count += 1
    for last in range(-9223372036854775804 + a, -9223372036854775808, -1 - abs(step)):
        count += 100
    for i in range(-9223372036854775808, 9223372036854775807, 4611686018427387904 + a):
        count += 10000 + i % 2
    return count + last % 7 * 1000000


@vectorize
def bounds_are_read_once(n: Int64, step: Int64) -> Int64:
    step = abs(step) % 3 + 1
    total = 0
    for i in range(0, n, step):
        n -= 1
        step += 1
        total += i
    return total * 1000 + n * 20 + step


@vectorize
def variable_assigned_in_the_body(n: Int64) -> Int64:
    i = -9
    total = 0
    for i in range(n):
        total = total * 2 + i
        i += 10
    return total * 100 + i


@vectorize
def variable_shared_by_nested_loops(n: Int64, m: Int64) -> Int64:
    i = -1
    total = 0
    for i in range(n):
        for i in range(i, m):
            total += i
        total += 10 * i
    return total * 100 + i


@vectorize
def break_and_continue(n: Int64, k: Int64) -> Int64:
    total = 0
    for i in range(n + 4):
        if i % 3 == 1:
            continue
        if i == k:
            break
        total = total * 5 + i
    return total


@vectorize
def for_else(n: Int64, k: Int64) -> Int64:
    for i in range(n):
        if i == k:
            r = i
            break
    else:
        r = -1
    return r


@vectorize
def while_else(n: Int64, k: Int64) -> Int64:
    while n > 0:
        n -= 1
        if n % 2:
            continue
        if n == k:
            break
    else:
        return 100 + n
    return n


@vectorize
def else_leaves_the_outer_loop(n: Int64, k: Int64) -> Int64:
    total = 0
    for i in range(n):
        for j in range(i):
            if i + j == k:
                break
        else:
            if i == 5:
                break
            continue
        total += i
    else:
        total += 100
    return total


@vectorize
def while_true(n: Int64) -> Int64:
    n = abs(n) + 1
    steps = 0
    while True:
        if n == 1:
            found = steps
            break
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return found


@vectorize
def while_true_that_only_returns(x: Float64) -> Float64:
    while True:
        if abs(x) < 0.25:
            return x
        x *= -0.5


@vectorize
def walrus_in_the_test(n: Int64) -> Int64:
    total = 0
    while (n := n - 2) > -3 and total < 9:
        if n == 3:
            continue
        total += abs(n)
    return total * 100 + n


@vectorize
def return_from_three_deep(n: Int64, k: Int64) -> Int64:
    for i in range(n):
        j = 0
        while j < i:
            for m in range(j):
                if i - j + m == k:
                    return i * 100 + j * 10 + m
            j += 1
    return -1


@vectorize
def values_rotate(a: Int64, b: Int64, n: Int64) -> Int64:
    c = 9
    for _ in range(n):
        a, b, c = b, c, a
    return a * 400 + b * 20 + c


@vectorize
def previous_value_outlives_the_loop(n: Int64) -> Int64:
    x = 1
    previous = 0
    while x < n * 5:
        previous = x
        x = x * 2 + 1
    return previous * 100 + x


@vectorize
def body_that_always_leaves(n: Int64) -> Int64:
    for i in range(2, n):
        n = i * 10
        break
    while n < 0:
        return -n
    return n


@guvectorize("(n)->()")
def sum_in_the_order_written(a: Array[Float64], out: Array[Float64]) -> None:
    total = 1e16
    for x in a:
        total += x
    out[0] = total - 1e16


@guvectorize("(n),()->()")
def for_each_with_else(a: Array[Int64], wanted: Int64, out: Array[Int64]) -> None:
    x = -50
    for x in a:
        if x < 0:
            continue
        if x >= wanted:
            break
    else:
        x -= 100
    out[0] = x
