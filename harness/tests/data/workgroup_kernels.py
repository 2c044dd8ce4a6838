"""Workgroup kernels as users write them.

One named `race_…`, `divergence_…`, `order_…` or `unwritten_…` has that fault.
"""

from postyp import Array, Float32, Int32, Int64, Shape

from samebits.compiler import gpu

BLOCK = 256 // 4


@gpu.kernel
def total(a: Array[Int64], out: Array[Int64]) -> None:
    tile: Array[Int64] = gpu.shared(Int64, 64)
    me = gpu.local_id(0)
    tile[me] = a[gpu.global_id(0)]
    gpu.barrier()
    if me == 0:
        for i in range(gpu.local_size(0)):
            gpu.atomic_add(out, 0, tile[i])


@gpu.kernel
def race_total(a: Array[Int64], out: Array[Int64]) -> None:
    tile: Array[Int64] = gpu.shared(Int64, 64)
    me = gpu.local_id(0)
    tile[me] = a[gpu.global_id(0)]  # one side
    if me == 0:
        for i in range(gpu.local_size(0)):
            gpu.atomic_add(out, 0, tile[i])  # the other side


@gpu.kernel
def one_group_scan(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, 128)
    me = gpu.local_id(0)
    tile[2 * me] = a[2 * me]
    tile[2 * me + 1] = a[2 * me + 1]
    step = 1
    while step < 128:
        gpu.barrier()
        i = me // step * 2 * step + step
        tile[i + me % step] += tile[i - 1]
        step *= 2
    gpu.barrier()
    out[2 * me] = tile[2 * me]
    out[2 * me + 1] = tile[2 * me + 1]


@gpu.kernel
def race_in_a_tree(a: Array[Float32], out: Array[Float32], n: Int64) -> None:
    tile = gpu.shared(Float32, 256)
    me = gpu.local_id(0)
    tile[me] = a[gpu.global_id(0)] if gpu.global_id(0) < n else Float32(0)
    gpu.barrier()
    half = gpu.local_size(0) // 2
    while half:
        if me < half:
            tile[me] += tile[me + half]
        half //= 2
    if me == 0:
        out[gpu.group_id(0)] = tile[0]


@gpu.kernel
def race_from_the_second_tile(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, (4, 4))
    x, y = gpu.local_id(0), gpu.local_id(1)
    for start in range(0, min(len(a), 8), 4):
        tile[y, x] = a[start + y, x]
        gpu.barrier()
        out[gpu.global_id(1), gpu.global_id(0)] += tile[x, y]


@gpu.kernel
def race_between_subgroups(a: Array[Int32], out: Array[Int32]) -> None:
    partial = gpu.shared(Int32, 8)
    me = gpu.local_id(0)
    own = gpu.subgroup_sum(a[gpu.global_id(0)])
    if gpu.subgroup_lane() == 0:
        partial[me // gpu.subgroup_size()] = own
    if me == 0:
        for i in range((gpu.local_size(0) - 1) // gpu.subgroup_size() + 1):
            out[gpu.group_id(0)] += partial[i]


@gpu.kernel
def race_between_groups(a: Array[Int64], out: Array[Int64], n: Int64) -> None:
    if gpu.local_id(0) == 0 and gpu.global_id(0) < n:
        out[0] += a[gpu.global_id(0)]


@gpu.kernel
def race_without_an_atomic(x: Array[Int32], counts: Array[Int32]) -> None:
    counts[x[gpu.global_id(0)] & 255] += 1


@gpu.kernel
def race_on_negative_values(x: Array[Float32], flag: Array[Int32]) -> None:
    if x[gpu.global_id(0)] < 0:
        flag[0] = 1


@gpu.kernel
def divergence_past_the_end(a: Array[Int64]) -> None:
    if gpu.global_id(0) >= len(a):
        return
    gpu.barrier()
    a[gpu.global_id(0)] += 1


@gpu.kernel
def divergence_in_half_a_group(a: Array[Int64]) -> None:
    if gpu.local_id(0) < 32:
        gpu.barrier()
    a[gpu.global_id(0)] = 1


@gpu.kernel
def order_of_tickets(a: Array[Int64], count: Array[Int64], out: Array[Int64]) -> None:
    out[gpu.atomic_add(count, 0, 1)] = a[gpu.global_id(0)]


@gpu.kernel
def order_of_a_float_sum(a: Array[Float32], out: Array[Float32]) -> None:
    gpu.atomic_add(out, 0, a[gpu.global_id(0)])


@gpu.kernel
def fixed_block(a: Array[Int32], out: Array[Int32]) -> None:
    i = gpu.group_id(0) * BLOCK + gpu.local_id(0)
    if i < len(out):
        out[i] += a[i]


@gpu.kernel
def said_to_be_one_group(a: Array[Int64], out: Array[Int64]) -> None:
    assert gpu.num_groups(0) == 1
    i = gpu.global_id(0)
    a[i] += 1
    gpu.barrier()
    out[i] = a[gpu.local_size(0) - 1 - i]


@gpu.kernel
def group_of_48(a: Array[Int64, Shape[96]]) -> None:
    tile = gpu.shared(Int64, 48)
    tile[gpu.local_id(0)] = a[gpu.global_id(0)]
    gpu.barrier()
    a[gpu.global_id(0)] = tile[47 - gpu.local_id(0)]


@gpu.kernel
def flat_transpose(a: Array[Float32], out: Array[Float32], width: Int32, height: Int32) -> None:
    x, y = gpu.global_id(0), gpu.global_id(1)
    out[x * height + y] = a[y * width + x]


@gpu.kernel
def rows_of_eight(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, (32, 32))
    x, y = gpu.local_id(0), gpu.local_id(1)
    for j in range(0, 32, 8):
        tile[y + j, x] = a[y + j, x]
    gpu.barrier()
    for j in range(0, 32, 8):
        out[y + j, x] = tile[x, y + j]


@gpu.kernel
def stencil(a: Array[Float32], out: Array[Float32], radius: Int64) -> None:
    assert 0 <= radius <= 4
    i = gpu.global_id(0)
    for j in range(2 * radius + 1):
        out[i] += a[i + j]


@gpu.kernel
def scatter(a: Array[Float32], places: Array[Int32], out: Array[Float32]) -> None:
    out[places[gpu.global_id(0)]] = a[gpu.global_id(0)]


@gpu.kernel
def with_preconditions(a: Array[Int64], out: Array[Int64]) -> None:
    assert len(out) == gpu.num_groups(0)
    assert a[gpu.global_id(0)] > 8
    gpu.atomic_max(out, gpu.group_id(0), a[gpu.global_id(0)])


@gpu.kernel
def group_a_row(a: Array[Int32], out: Array[Int32]) -> None:
    for x in a[gpu.group_id(0)]:
        out[gpu.group_id(0)] += x


@gpu.kernel
def alone_only(a: Array[Int64]) -> None:
    tile = gpu.shared(Int64, 64)
    tile[0 if gpu.local_size(0) == 1 else 64] = 1
    a[gpu.global_id(0)] = tile[0]


@gpu.kernel
def backwards(out: Array[Int64]) -> None:
    out[len(out) - 1 - gpu.global_id(0)] = gpu.group_id(0)


@gpu.kernel
def one_subgroup(a: Array[Int32]) -> None:
    a[gpu.subgroup_lane()] = gpu.subgroup_exclusive_sum(a[gpu.subgroup_lane()])


@gpu.kernel
def halo(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, 66)
    me = gpu.local_id(0)
    tile[me + 1] = a[gpu.global_id(0)]
    if me == 0:
        tile[0] = tile[65] = 0
    gpu.barrier()
    out[gpu.global_id(0)] = tile[me] + tile[me + 2]


@gpu.kernel
def rows_of_twelve(out: Array[Int64]) -> None:
    out[gpu.global_id(1) * 12 + gpu.global_id(0)] = gpu.local_id(1)


@gpu.kernel
def segments(starts: Array[Int64], out: Array[Int64]) -> None:
    row = gpu.global_id(0)
    if row + 1 < len(starts):
        for i in range(starts[row], starts[row + 1]):
            out[i] = row


@gpu.kernel
def race_modulo_eight(a: Array[Int64]) -> None:
    tile = gpu.shared(Int64, 8)
    tile[gpu.local_id(0) % 8] = a[gpu.global_id(0)]
    gpu.barrier()
    a[gpu.global_id(0)] = tile[0]


@gpu.kernel
def race_with_no_position(x: Int64, out: Array[Int64]) -> None:
    out[0] += x


@gpu.kernel
def said_to_be_alone(x: Int64, out: Array[Int64]) -> None:
    assert gpu.local_size(0) == 1
    out[0] += x


@gpu.kernel
def race_in_a_hash_table(keys: Array[Int64], table: Array[Int64]) -> None:
    table[keys[gpu.global_id(0)] % len(table)] = gpu.global_id(0)


@gpu.kernel
def race_at_a_small_distance(a: Array[Int64], distance: Int64) -> None:
    i = gpu.global_id(0)
    if 0 <= i + distance < len(a):
        a[i] = a[i + distance]


@gpu.kernel
def race_on_one_value(a: Array[Int64], count: Array[Int64]) -> None:
    if a[gpu.global_id(0)] == 12345:
        count[0] += 1


@gpu.kernel
def waiting(a: Array[Int64]) -> None:
    while gpu.local_size(0) > 4 and gpu.local_id(0) == 0:
        pass
    a[gpu.local_id(0)] = 1


@gpu.kernel
def cell_a_subgroup(a: Array[Int64], out: Array[Int64]) -> None:
    most = gpu.subgroup_max(a[gpu.global_id(0)])
    if gpu.subgroup_lane() == 0:
        out[gpu.global_id(0) // gpu.subgroup_size()] = most


@gpu.kernel
def swapped_pairs(a: Array[Int64]) -> None:
    other = a[gpu.global_id(0) ^ 1]
    gpu.barrier()
    a[gpu.global_id(0)] = other


@gpu.kernel
def race_after_the_first_group(a: Array[Int64], out: Array[Int64]) -> None:
    if gpu.local_id(0) == 0 and gpu.group_id(0) > 0:
        out[0] += a[gpu.global_id(0)]


@gpu.kernel
def unwritten_past_the_end(a: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, 16)
    if gpu.global_id(0) < len(a):
        tile[gpu.local_id(0)] = a[gpu.global_id(0)]
    gpu.barrier()
    gpu.atomic_add(out, 0, tile[gpu.local_id(0)])  # reads unwritten_past_the_end


@gpu.kernel
def unwritten_for_zeros(a: Array[Int32], out: Array[Int32]) -> None:
    flags = gpu.shared(Int32, 16)
    if a[gpu.global_id(0)]:
        flags[gpu.local_id(0)] = 1
    out[gpu.global_id(0)] = flags[gpu.local_id(0)]  # reads unwritten_for_zeros


@gpu.kernel
def pairs_of_a_power_of_two(a: Array[Int32], n: Int64) -> None:
    tile = gpu.shared(Int32, 16)
    me = gpu.local_id(0)
    if me < n:
        tile[me] = a[me]
    gpu.barrier()
    if me < n:
        a[me] = tile[me ^ n // 2]


@gpu.kernel
def gather_from_a_tile(a: Array[Int32], places: Array[Int32], out: Array[Int32]) -> None:
    tile = gpu.shared(Int32, 32)
    tile[gpu.local_id(0)] = a[gpu.global_id(0)]
    gpu.barrier()
    out[gpu.global_id(0)] = tile[places[gpu.global_id(0)]]


@gpu.kernel
def race_beside_an_eight_that_is_no_size(a: Array[Int32], out: Array[Int32]) -> None:
    large = gpu.subgroup_sum(a[gpu.global_id(0)] >> 8 > 8)
    if gpu.subgroup_lane() == 0:
        out[gpu.group_id(0)] = Int32(large)
