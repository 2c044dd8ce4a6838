from postpyc import vectorize
from postyp import f64, i64


@vectorize
def kernel(p0: i64, p1: f64, strides: i64, short: f64) -> f64:
    t1 = 0
    while t1 < 4:
        if strides:
            short = p1
            if 1:
                break
        else:
            break
        t1 = p0
    return short
