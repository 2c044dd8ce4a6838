"""Kernels whose invocations work together, through shared arrays, barriers and atomics."""

from postyp import Array, Float32, Int32, Int64

from samebits.compiler import gpu

TILE: Int64 = 16
BLOCK: Int64 = 256
BINS: Int64 = 64


@gpu.kernel
def tiled_matmul(a: Array[Float32], b: Array[Float32], out: Array[Float32]) -> None:
    """`out = a @ b`, in groups of TILE by TILE. Axis 0 of the grid runs along the columns."""
    tile_a: Array[Float32] = gpu.shared(Float32, (TILE, TILE))
    tile_b: Array[Float32] = gpu.shared(Float32, (TILE, TILE))
    x = gpu.local_id(0)
    y = gpu.local_id(1)
    column = gpu.global_id(0)
    row = gpu.global_id(1)
    total = Float32(0.0)
    for start in range(0, len(b), TILE):
        left = Float32(0.0)
        right = Float32(0.0)
        if row < len(a) and start + x < len(b):
            left = a[row][start + x]
        if start + y < len(b) and column < len(b[0]):
            right = b[start + y][column]
        tile_a[y][x] = left
        tile_b[y][x] = right
        gpu.barrier()
        for k in range(TILE):
            total += tile_a[y][k] * tile_b[k][x]
        gpu.barrier()
    if row < len(a) and column < len(b[0]):
        out[row][column] = total


@gpu.kernel
def prefix_sum(x: Array[Int32], out: Array[Int32]) -> None:
    """The inclusive sums of each row, by Hillis and Steele's scan. A group of up to BLOCK takes one row."""
    sums: Array[Int32] = gpu.shared(Int32, BLOCK)
    me = gpu.local_id(0)
    size = gpu.local_size(0)
    row = gpu.group_id(0)
    carry = Int32(0)
    for start in range(0, len(x[0]), size):
        value = Int32(0)
        if start + me < len(x[0]):
            value = x[row][start + me]
        sums[me] = value
        gpu.barrier()
        distance = 1
        while distance < size:
            if me >= distance:
                value += sums[me - distance]
            gpu.barrier()
            sums[me] = value
            gpu.barrier()
            distance *= 2
        if start + me < len(x[0]):
            out[row][start + me] = carry + value
        carry += sums[size - 1]
        gpu.barrier()


@gpu.kernel
def histogram(x: Array[Int32], counts: Array[Int32]) -> None:
    """Adds to `counts` how often each value's lowest six bits occur. Each group counts in shared memory first."""
    own: Array[Int32] = gpu.shared(Int32, BINS)
    me = gpu.local_id(0)
    size = gpu.local_size(0)
    for cell in range(me, BINS, size):
        own[cell] = Int32(0)
    gpu.barrier()
    for i in range(gpu.global_id(0), len(x), size * gpu.num_groups(0)):
        gpu.atomic_add(own, x[i] & (BINS - 1), Int32(1))
    gpu.barrier()
    for cell in range(me, BINS, size):
        gpu.atomic_add(counts, cell, own[cell])


@gpu.kernel
def bitonic_sort(x: Array[Int32], out: Array[Int32]) -> None:
    """Sorts each run of as many values as a group has invocations: a power of two, up to BLOCK."""
    keys: Array[Int32] = gpu.shared(Int32, BLOCK)
    me = gpu.local_id(0)
    keys[me] = x[gpu.global_id(0)]
    gpu.barrier()
    run = 2
    while run <= gpu.local_size(0):
        distance = run >> 1
        while distance > 0:
            partner = me ^ distance
            if partner > me:
                low = keys[me]
                high = keys[partner]
                if (low > high) == (me & run == 0):
                    keys[me] = high
                    keys[partner] = low
            gpu.barrier()
            distance >>= 1
        run <<= 1
    out[gpu.global_id(0)] = keys[me]
