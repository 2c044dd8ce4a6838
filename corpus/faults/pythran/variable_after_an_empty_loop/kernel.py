from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64) -> Int64:
    i = a
    for i in range(b):
        pass
    return i
