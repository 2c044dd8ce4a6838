from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(a: Float64, b: Float64, c: Float64) -> Float64:
    t = a
    for i in range(1):
        t, b = b, c
        break
    return t
