from postyp import Array, Int64


def kernel(a: Array[Int64], b: Int64, c: Int64, d: Int64, e: Int64) -> Int64:
    a[(b := b + c) * d] += e
    return b
