from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64, b: Int64) -> Int64:
    for i in range(a, 9223372036854775807, 2):
        b = i
    return b
