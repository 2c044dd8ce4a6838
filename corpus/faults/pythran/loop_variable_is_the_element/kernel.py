from postyp import Array, Float64


def kernel(a: Array[Float64], b: Float64, c: Float64) -> Float64:
    for t in a:
        t -= b
        c = t
    return c
