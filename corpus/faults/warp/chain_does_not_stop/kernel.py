from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64, c: Int64) -> Int64:
    return a < b <= c // b
