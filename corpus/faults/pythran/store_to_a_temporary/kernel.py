from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(a: Float64, b: Float64, c: Float64) -> Float64:
    ([a] * 1)[0] = b
    return c
