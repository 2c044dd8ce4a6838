from postpyc import vectorize
from postyp import Bool, Float16


@vectorize
def kernel(a: Float16) -> Bool:
    return Bool(a)
