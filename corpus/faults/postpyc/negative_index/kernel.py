from postyp import Array, Int64


def kernel(a: Array[Int64]) -> Int64:
    return a[-1]
