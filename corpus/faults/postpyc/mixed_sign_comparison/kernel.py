from postpyc import vectorize
from postyp import Int64, UInt64


@vectorize
def kernel(a: Int64, b: UInt64) -> Int64:
    return a >= b
