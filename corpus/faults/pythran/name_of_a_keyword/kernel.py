from postpyc import vectorize
from postyp import i64


@vectorize
def kernel(long: i64) -> i64:
    long = long + long
    return long
