"""Products of matrices."""

from postpyc import guvectorize
from postyp import Array, Float64


@guvectorize([], "(m,k),(k,n)->(m,n)")
def matmul(a: Array[Float64], b: Array[Float64], out: Array[Float64]) -> None:
    for i in range(len(a)):
        for j in range(len(b[0])):
            total = 0.0
            for p in range(len(b)):
                total += a[i][p] * b[p][j]
            out[i][j] = total


@guvectorize([], "(m,n),(n)->(m)")
def matvec(a: Array[Float64], x: Array[Float64], out: Array[Float64]) -> None:
    for i in range(len(a)):
        total = 0.0
        for j in range(len(x)):
            total += a[i][j] * x[j]
        out[i] = total
