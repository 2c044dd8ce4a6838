from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64, d: Int64, e: Int64) -> Int64:
    t = 0
    if a:
        t = b
        return c
    while t < 1:
        t = d
        return e
    return t
