from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(Atomic: Float64) -> Float64:
    return Atomic
