from postpyc import vectorize
from postyp import Int32, Int64, UInt32


@vectorize
def kernel(a: UInt32, b: Int32) -> Int64:
    return a - b
