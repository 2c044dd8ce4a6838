from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64) -> Int64:
    t = [a] * 2
    b = t[b] = c
    return t[0]
