from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64) -> Int64:
    t = a
    for i in range(t):
        t = i
    return t
