from postpyc import vectorize
from postpyc.math import isinf
from postyp import Float16


@vectorize
def kernel(a: Float16) -> Float16:
    return isinf(a)
