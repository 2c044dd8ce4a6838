"""A row to one number."""

from postpyc import guvectorize
from postyp import Array, Float64, Int64


@guvectorize([], "(n),(n)->()")
def dot(a: Array[Float64], b: Array[Float64], out: Array[Float64]) -> None:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    out[0] = total


@guvectorize([], "(n)->()")
def variance(x: Array[Float64], out: Array[Float64]) -> None:
    n = len(x)
    total = 0.0
    for i in range(n):
        total += x[i]
    mean = total / n
    squares = 0.0
    for i in range(n):
        squares += (x[i] - mean) * (x[i] - mean)
    out[0] = squares / n


@guvectorize([], "(n)->()")
def argmax(x: Array[Float64], out: Array[Int64]) -> None:
    best = 0
    for i in range(1, len(x)):
        if x[i] > x[best]:
            best = i
    out[0] = best


@guvectorize([], "(n),(n)->()")
def manhattan(a: Array[Int64], b: Array[Int64], out: Array[Int64]) -> None:
    total = 0
    for i in range(len(a)):
        total += abs(a[i] - b[i])
    out[0] = total
