from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64) -> Int64:
    for i in range(a, b, -3):
        c = i
    return c
