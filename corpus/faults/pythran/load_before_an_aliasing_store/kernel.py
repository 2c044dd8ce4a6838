from postyp import Array, Int64


def kernel(a: Array[Int64], b: Array[Int64], c: Int64) -> Int64:
    t = a[1]
    b[1] = c
    return t
