from postyp import Array, Float64, UInt64


def kernel(a: Array[Float64], b: UInt64, c: UInt64, d: Array[Float64], e: Array[UInt64], f: UInt64) -> Float64:
    a[0] = b > c
    d[0] = b
    if b > c:
        e[0] = f
    return Float64(b)
