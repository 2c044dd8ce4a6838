from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64) -> Int64:
    for i in range(0):
        pass
    else:
        a = b
    return a
