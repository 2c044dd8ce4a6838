from postpyc import vectorize
from postyp import Float64


@vectorize
def kernel(EOF: Float64) -> Float64:
    return 0.0
