from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64, d: Int64) -> Int64:
    for i in range(a):
        if b:
            c = d
            if 1.0:
                break
        else:
            break
    return c
