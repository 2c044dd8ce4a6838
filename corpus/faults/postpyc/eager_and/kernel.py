from postpyc import vectorize
from postyp import Bool, Int64


@vectorize
def kernel(a: Int64, b: Int64) -> Bool:
    return Bool(a) and Bool(b // a)
