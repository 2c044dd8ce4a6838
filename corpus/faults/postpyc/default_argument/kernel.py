from postpyc import vectorize
from postyp import Int64


def helper0(a: Int64, b: Int64, c: Int64 = False) -> Int64:
    return False


@vectorize
def kernel(a: Int64, b: Int64, c: Int64) -> Int64:
    helper0(a, b)
    return c
