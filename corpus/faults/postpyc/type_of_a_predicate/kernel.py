from postpyc.math import isnan
from postyp import Array, Bool, Float64


def kernel(a: Array[Bool], b: Float64) -> Float64:
    a[0] = isnan(b)
    return b
