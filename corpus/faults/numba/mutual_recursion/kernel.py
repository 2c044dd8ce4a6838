from postpyc import vectorize
from postyp import Float64


def helper0(a: Float64, b: Float64, c: Float64, d: Float64, e: Float64, f: Float64, g: Float64, h: Float64) -> Float64:
    if h <= 0:
        return d
    helper1(0.0, b, c, 0, e, f, g, h, a >= e != a)
    return False


def helper1(a: Float64, b: Float64, c: Float64, d: Float64, e: Float64, f: Float64, g: Float64, h: Float64, p8: Float64) -> Float64:
    return helper0(a, b, c, d, e, f, g, h)


@vectorize
def kernel(a: Float64, b: Float64, c: Float64, d: Float64, e: Float64, f: Float64, g: Float64, h: Float64) -> Float64:
    return helper0(a, b, c, d, e, f, g, h)
