from postpyc import vectorize
from postyp import Float32


@vectorize
def kernel(a: Float32) -> Float32:
    t = Float32(0.0)
    for i in range(1):
        t = t / a
    return t
