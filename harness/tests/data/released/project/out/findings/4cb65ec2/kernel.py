from postpyc import vectorize
from postyp import Int32


@vectorize
def kernel(a: Int32) -> Int32:
    return a
