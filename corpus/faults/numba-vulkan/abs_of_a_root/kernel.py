from postpyc import vectorize
from postpyc.math import fabs, sqrt
from postyp import Float64


@vectorize
def kernel(a: Float64) -> Float64:
    return fabs(sqrt(a))
