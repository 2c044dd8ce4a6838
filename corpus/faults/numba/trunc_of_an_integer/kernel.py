from math import trunc
from postpyc import vectorize
from postyp import Int64


@vectorize
def kernel(a: Int64) -> Int64:
    return trunc(a)
