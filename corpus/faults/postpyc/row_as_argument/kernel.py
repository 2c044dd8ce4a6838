from postyp import Array, Float64, Int64, Shape


def helper0(a: Array[Float64]) -> None:
    pass


def kernel(a: Array[Float64, Shape[None, None]], b: Int64, c: Float64) -> Float64:
    helper0(a[b])
    return c
