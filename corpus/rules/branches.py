"""Branches, short circuits, comparison chains and lazy arms."""

from postpyc import guvectorize, vectorize
from postyp import Array, Float64, Int64


def _note(log: Array[Int64], mark: Int64, value: Int64) -> Int64:
    """Leaves a digit in the log, so that the order of evaluation shows."""
    log[0] = log[0] * 10 + mark
    return value


@vectorize
def elif_ladder(x: Int64, y: Int64) -> Int64:
    if x < 0:
        r = 1
    elif x == y:
        r = 2
    elif y < 0:
        if x > 3:
            return 3
        r = 4
    elif x % 2:
        r = 5
    else:
        r = 6
    return r * 10


@vectorize
def every_branch_returns(x: Float64, y: Float64) -> Float64:
    if x > y:
        return x - y
    elif x:
        return y
    else:
        return -1.0


@vectorize
def empty_branches(x: Int64) -> Int64:
    if x > 2:
        pass
    else:
        x += 100
    if x < 4:
        x -= 1
    else:
        pass
    return x


@vectorize
def short_circuit_values(a: Int64, b: Int64, c: Int64) -> Int64:
    return (a % 2 and b or c) * 100 + ((a % 3 or b % 2) and c)


@vectorize
def short_circuit_order(a: Int64, b: Int64, c: Int64) -> Int64:
    log = [0]
    if _note(log, 1, a % 2) and not _note(log, 2, b % 2) or _note(log, 3, c % 2):
        _note(log, 4, 0)
    return log[0]


@vectorize
def chain_evaluates_once(a: Int64, b: Int64, c: Int64) -> Int64:
    log = [0]
    held = _note(log, 1, a) < _note(log, 2, b) <= _note(log, 3, c) != _note(log, 4, 5)
    return log[0] if held else -log[0]


@vectorize
def lazy_arms(a: Int64, b: Int64) -> Int64:
    log = [0]
    r = _note(log, 1, a) if _note(log, 2, a > b) else _note(log, 3, b) if _note(log, 4, b % 2) else _note(log, 5, 9)
    return log[0] * 100 + r


@vectorize
def operands_left_to_right(a: Int64, b: Int64) -> Int64:
    log = [0]
    r = _note(log, 1, a) - _note(log, 2, b) * max(_note(log, 3, a), _note(log, 4, b), _note(log, 5, 2))
    return log[0] * 1000 + r


@guvectorize("(n),()->()")
def guarded_load(a: Array[Int64], i: Int64, out: Array[Int64]) -> None:
    out[0] = a[i] if 0 <= i < len(a) else -100
    if i >= len(a) or i < 0 or a[i] == 0:
        out[0] += 1000


@vectorize
def guarded_division(a: Int64, b: Int64) -> Int64:
    return a // b if b != 0 and a % b == 0 else 77


@vectorize
def truth_of_mixed_types(x: Float64, n: Int64, flag: bool) -> Int64:
    r = 0
    if x and n:
        r += 1
    if not (x or flag):
        r += 2
    if not not n:
        r += 4
    return r


@vectorize
def bound_by_short_circuit(a: Int64, b: Int64) -> Int64:
    if a > 0 and (t := b - a):
        return t
    if not (b > 0 or (u := a * 2) > -3):
        return u
    return 50


@vectorize
def assert_that_holds(x: Int64) -> Int64:
    log = [0]
    assert _note(log, 1, x * x + 1), "a square is never -1"
    return log[0] + x
