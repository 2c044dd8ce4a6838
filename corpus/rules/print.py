from postyp import Array, Float32, Int64
from samebits.compiler import gpu


def _number() -> Int64:
    width = gpu.num_groups(0) * gpu.local_size(0)
    height = gpu.num_groups(1) * gpu.local_size(1)
    return gpu.global_id(0) + width * (gpu.global_id(1) + height * gpu.global_id(2))


def _say(value: Float32) -> Float32:
    print("helper", value)
    return value


@gpu.kernel
def order(a: Array[Int64]) -> None:
    print("before", _number())
    gpu.barrier()
    for i in range(a[_number()] % 3):
        print("after", _number(), i)


@gpu.kernel
def text(a: Array[Int64]) -> None:
    if _number() < 2:
        print()
        print("", 'a "quoted" 100%s {} \\', "größer\n", a[_number()] > 0)


@gpu.kernel
def in_a_helper(a: Array[Float32]) -> None:
    print(_say(a[_number()]), _say(Float32(0.1)))


@gpu.kernel
def nothing(a: Array[Int64]) -> None:
    if a[_number()] > 100:
        print("never")
