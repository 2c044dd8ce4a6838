from postyp import Array, Int64


def kernel(a: Int64, b: Array[Int64], c: Int64, d: Array[Int64], e: Int64) -> Int64:
    while a:
        b[0] = c and d[0]
    return e
