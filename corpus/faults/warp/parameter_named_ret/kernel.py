from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(ret: Float64) -> Float64:
    return ret
