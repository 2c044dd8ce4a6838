from postyp import Array, Int64, Shape
from samebits.compiler import gpu

AXIS = 1


def _number() -> Int64:
    width = gpu.num_groups(0) * gpu.local_size(0)
    height = gpu.num_groups(1) * gpu.local_size(1)
    return gpu.global_id(0) + width * (gpu.global_id(1) + height * gpu.global_id(2))


def _packed(x: Int64, y: Int64, z: Int64) -> Int64:
    return x + 1000 * y + 1000000 * z


@gpu.kernel
def ids(out: Array[Int64, Shape[None, None]]) -> None:
    g = _number()
    out[g, 0] = _packed(gpu.local_id(0), gpu.local_id(1), gpu.local_id(2))
    out[g, 1] = _packed(gpu.group_id(0), gpu.group_id(1), gpu.group_id(2))
    out[g, 2] = _packed(gpu.global_id(0), gpu.global_id(AXIS), gpu.global_id(AXIS + 1))


@gpu.kernel
def sizes(out: Array[Int64, Shape[None, None]]) -> None:
    g = _number()
    out[g, 0] = _packed(gpu.local_size(0), gpu.local_size(1), gpu.local_size(2))
    out[g, 1] = _packed(gpu.num_groups(0), gpu.num_groups(1), gpu.num_groups(2))


@gpu.kernel
def ids_are_signed(out: Array[Int64, Shape[None, None]]) -> None:
    g = _number()
    out[g, 0] = (gpu.local_id(0) - gpu.local_size(0)) // 2
    out[g, 1] = gpu.group_id(0) - 1 < 0
    out[g, 2] = gpu.global_id(0) << 40


@gpu.kernel
def lanes(out: Array[Int64, Shape[None, None]]) -> None:
    g = _number()
    out[g, 0] = gpu.subgroup_lane()
    out[g, 1] = gpu.subgroup_size()
    out[g, 2] = gpu.subgroup_sum(g)


@gpu.kernel
def some_return_early(a: Array[Int64], limit: Int64, out: Array[Int64]) -> None:
    g = _number()
    if a[g] > limit:
        return
    out[g] = a[g] * limit
