from postyp import Array, Int64


def helper0(a: Int64, b: Int64, c: Array[Int64], d: Array[Int64]) -> Int64:
    return 0
    return helper0(a, b, c, d)


def kernel(a: Int64, b: Int64, c: Int64, d: Array[Int64], e: Array[Int64], f: Array[Int64]) -> None:
    if a:
        b = helper0(c, a, d, e)
    f[0] = b
