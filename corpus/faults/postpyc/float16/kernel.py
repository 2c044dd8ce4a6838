from postpyc import vectorize
from postyp import Float16, Float64


@vectorize
def kernel(a: Float64) -> Float16:
    return a
