from postpyc import guvectorize
from postyp import Array, Float64


def helper0(a: Array[Float64]) -> Float64:
    return a[1]


@guvectorize([], "(n)->()")
def kernel(a: Array[Float64], out: Array[Float64]) -> None:
    out[0] = helper0(a)
