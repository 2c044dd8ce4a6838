from postyp import Array, Int64


def kernel(a: Int64, b: Int64, c: Int64, d: Array[Int64], e: Int64, f: Int64, g: Int64, h: Int64) -> Int64:
    if a:
        if b:
            t = c
            d[t][e] = f
    t = g
    return h
