from postpyc import vectorize
from postpyc.math import sincos_cos
from postyp import Float64


@vectorize
def kernel(a: Float64) -> Float64:
    return sincos_cos(a)
