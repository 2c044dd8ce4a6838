from postpyc import vectorize
from postyp import Bool, UInt64


@vectorize
def kernel(a: Bool) -> Bool:
    return Bool(UInt64(False))
