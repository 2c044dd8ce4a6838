from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(a: Float64, b: Float64, c: Float64) -> Float64:
    t = 0.0
    while True:
        t = t + a
        if t > b:
            break
        if c + Float64(Float64(abs(t)) * 4) > 0.0:
            pass
        else:
            break
    return t
