from postpyc import vectorize
from postyp import Complex128, Float64


@vectorize
def kernel(a: Float64, b: Float64) -> Complex128:
    return Complex128(a, b)
