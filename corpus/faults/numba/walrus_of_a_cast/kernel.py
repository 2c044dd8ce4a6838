from postpyc import vectorize
from postyp import Int32, Int64


@vectorize
def kernel(a: Int64, b: Int32) -> Int64:
    return a + (a := b)
