"""A ufunc whose output overlaps an input acts as if the input had been copied first."""

from postpyc import guvectorize
from postyp import Array, Float64, Int64


@guvectorize("(n)->(n)")
def reverse(a: Array[Int64], out: Array[Int64]) -> None:
    for i in range(len(a)):
        out[i] = a[-1 - i]


@guvectorize("(n)->()")
def accumulate_in_the_output(a: Array[Float64], out: Array[Float64]) -> None:
    out[0] = 0.0
    for x in a:
        out[0] += x


@guvectorize("(n,n),(n,n)->(n,n)")
def matrix_product(a: Array[Float64], b: Array[Float64], out: Array[Float64]) -> None:
    for i in range(len(a)):
        for j in range(len(a)):
            out[i, j] = 0.0
            for k in range(len(a)):
                out[i, j] += a[i, k] * b[k, j]


@guvectorize("()->(),()")
def scalar_read_after_a_store(a: Array[Int64], first: Array[Int64], second: Array[Float64]) -> None:
    first[0] = a[0] + 100
    second[0] = a[0]
