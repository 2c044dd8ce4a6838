from postyp import Array, Int64


def kernel(a: Int64, b: Array[Int64]) -> Int64:
    t = b[:0] if a else b
    return len(t)
