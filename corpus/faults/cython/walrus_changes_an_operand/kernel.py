from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(a: Float64, b: Float64) -> Float64:
    return a + (a := b)
