from postyp import Array, Float64, Shape


def kernel(a: Array[Float64, Shape[None, None]], b: Float64, c: Float64) -> Float64:
    for t in a:
        for u in t:
            pass
        else:
            b = c
    return b
