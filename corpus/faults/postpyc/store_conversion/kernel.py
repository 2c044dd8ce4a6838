from postyp import Array, Float64, Int64


def kernel(a: Array[Float64], b: Int64) -> None:
    a[0][0] = b
