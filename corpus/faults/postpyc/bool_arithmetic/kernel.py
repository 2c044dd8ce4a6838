from postpyc import vectorize
from postyp import Bool, Int64


@vectorize
def kernel(a: Bool, b: Bool) -> Int64:
    return a + b
