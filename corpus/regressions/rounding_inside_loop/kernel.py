from postpyc import vectorize
from postyp import Float32, Int64


@vectorize
def kernel(a: Float32, b: Int64, c: Float32, d: Int64) -> Float32:
    for i in range(1):
        a = b / c
        b = d
    return a
