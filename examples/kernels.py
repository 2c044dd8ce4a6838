"""A few kernels to try `postc` and `samebits check` on."""

from postpyc import guvectorize, vectorize
from postpyc.math import exp
from postyp import Array, Float64, Int64


@guvectorize([], "(n),(n)->()")
def dot(a: Array[Float64], b: Array[Float64], out: Array[Float64]) -> None:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    out[0] = total


@guvectorize([], "(m,n),()->()")
def first_row_with(table: Array[Int64], wanted: Int64, out: Array[Int64]) -> None:
    """The first row that holds `wanted`, or -1."""
    for i in range(len(table)):
        for item in table[i]:
            if item == wanted:
                out[0] = i
                return
    out[0] = -1


@vectorize
def logistic(x: Float64) -> Float64:
    return 1.0 / (1.0 + exp(-x))
