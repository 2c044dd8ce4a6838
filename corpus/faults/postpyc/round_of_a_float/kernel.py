from postyp import Array, Float64, Int64


def kernel(a: Array[Int64], b: Float64) -> None:
    a[0] = round(b)
