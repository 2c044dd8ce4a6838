from postyp import Array, Float64


def helper0(a: Array[Float64]) -> Float64:
    return 0


def kernel(a: Float64, b: Array[Float64], c: Array[Float64]) -> Float64:
    return helper0(b if a else c)
