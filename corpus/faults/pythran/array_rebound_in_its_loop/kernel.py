from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64) -> Int64:
    t = [a]
    for i in range(b):
        for u in t:
            t = [c]
            c = u
    return c
