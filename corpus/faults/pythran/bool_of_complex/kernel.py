from postpyc import vectorize
from postyp import Bool, Complex128


@vectorize
def kernel(a: Complex128) -> Bool:
    return Bool(a)
