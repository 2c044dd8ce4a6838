from postpyc import vectorize
from postpyc.math import cbrt
from postyp import Float64, Int64


@vectorize
def kernel(a: Int64) -> Float64:
    return cbrt(a)
