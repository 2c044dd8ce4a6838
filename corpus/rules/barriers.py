from postyp import Array, Float32, Float64, Int8, Int32, Int64, Shape
from samebits.compiler import gpu

MOST = 70


def _me() -> Int64:
    return gpu.local_id(0) + gpu.local_size(0) * (gpu.local_id(1) + gpu.local_size(1) * gpu.local_id(2))


def _size() -> Int64:
    return gpu.local_size(0) * gpu.local_size(1) * gpu.local_size(2)


def _first() -> Int64:
    """The first row that belongs to this group."""
    return _size() * (gpu.group_id(0) + gpu.num_groups(0) * (gpu.group_id(1) + gpu.num_groups(1) * gpu.group_id(2)))


def _from_next(tile: Array[Int64], value: Int64) -> Int64:
    tile[_me()] = value
    gpu.barrier()
    theirs = tile[(_me() + 1) % _size()]
    gpu.barrier()
    return theirs


@gpu.kernel
def orders_device_memory(a: Array[Int8], out: Array[Int8]) -> None:
    g = _first() + _me()
    a[g] += Int8(_me())
    gpu.barrier()
    out[g] = a[_first() + _size() - 1 - _me()]


@gpu.kernel
def load_is_repeated(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, 1)
    g = _first() + _me()
    if _me() == 0:
        tile[0] = a[g]
    gpu.barrier()
    before = tile[0]
    gpu.barrier()
    if _me() == _size() - 1:
        tile[0] = a[g] + Int32(20)
    gpu.barrier()
    out[g] = tile[0] - before


@gpu.kernel
def store_is_not_dead(a: Array[Float64], out: Array[Float64]) -> None:
    tile = gpu.shared(Float64, MOST)
    me = _me()
    tile[me] = a[_first() + me]
    gpu.barrier()
    theirs = tile[_size() - 1 - me]
    gpu.barrier()
    tile[me] = 1.0
    out[_first() + me] = theirs + tile[me]


@gpu.kernel
def load_stays_in_its_loop(out: Array[Int64]) -> None:
    turn = gpu.shared(Int64, 1)
    total = 0
    for i in range(4):
        if _me() == i % _size():
            turn[0] = i + _me()
        gpu.barrier()
        total = total * 10 + turn[0]
        gpu.barrier()
    out[_first() + _me()] = total


@gpu.kernel
def reduction_tree(a: Array[Float32], out: Array[Float32]) -> None:
    tile = gpu.shared(Float32, MOST)
    me, left = _me(), _size()
    tile[me] = a[_first() + me]
    while left > 1:
        gpu.barrier()
        half = (left + 1) // 2
        if me + half < left:
            tile[me] += tile[me + half]
        left = half
    gpu.barrier()
    out[_first() + me] = tile[0]


@gpu.kernel
def in_a_helper(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    g = _first() + _me()
    out[g] = _from_next(tile, a[g]) * 100 + _from_next(tile, _from_next(tile[::-1], g))


@gpu.kernel
def under_a_test_of_memory(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    g = _first() + _me()
    if a[_first()] > 2:
        out[g] = _from_next(tile, g)
    elif a[_first()] > -2:
        out[g] = -_from_next(tile, a[g])


@gpu.kernel
def until_all_agree(a: Array[Int32], out: Array[Int32]) -> None:
    busy = gpu.shared(Int32, 1)
    g = _first() + _me()
    left, rounds = a[g], Int32(0)
    while True:
        if _me() == 0:
            busy[0] = 0
        gpu.barrier()
        if left > 0:
            left -= Int32(3)
            gpu.atomic_or(busy, 0, 1)
        gpu.barrier()
        if busy[0] == 0:
            break
        rounds += Int32(1)
        gpu.barrier()
    out[g] = rounds * Int32(100) + left


@gpu.kernel
def break_and_continue(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    value = _me()
    for i in range(3):
        for j in range(4):
            if j == i:
                continue
            if j > a[_first()]:
                break
            value = _from_next(tile, value) + j
        else:
            value *= 2
    out[_first() + _me()] = value


@gpu.kernel
def whole_group_returns(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    if a[_first()] % 2:
        return
    out[_first() + _me()] = _from_next(tile, _me())


@gpu.kernel
def after_divergent_loops(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    g = _first() + _me()
    total = 0
    for i in range(a[g] + _me() % 3):
        if i == 6:
            break
        total += i
    out[g] = _from_next(tile, total)


@gpu.kernel
def locals_are_private(a: Array[Int64, Shape[None, None]], out: Array[Int64, Shape[None, None]]) -> None:
    g = _first() + _me()
    own = [a[g, 0], g, 7]
    view = own[1:] if g % 2 else a[g][::2]
    for i in range(3):
        own[i] += _me()
        gpu.barrier()
        out[g, i] = own[i - 1] * 1000 + view[0]


@gpu.kernel
def subgroups_part_ways(a: Array[Int64], out: Array[Int64]) -> None:
    tile = gpu.shared(Int64, MOST)
    g = _first() + _me()
    value = a[g]
    if _me() // gpu.subgroup_size() % 2:
        value = gpu.subgroup_inclusive_sum(value)
    while gpu.subgroup_any(value > 3):
        value = gpu.subgroup_max(value) // 2 - gpu.subgroup_lane()
    out[g] = _from_next(tile, value)
