from postpyc import vectorize
from postyp import Float16


@vectorize
def kernel(a: Float16) -> Float16:
    return a
