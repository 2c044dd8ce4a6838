from postpyc import vectorize
from postyp import Int32, UInt32


@vectorize
def kernel(a: Int32, b: UInt32) -> UInt32:
    return a < b
