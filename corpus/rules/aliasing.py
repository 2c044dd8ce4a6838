"""In an undecorated function, loads and stores take effect in the order written."""

from postyp import Array, Float32, Float64, Int8, Int64


def copy_forward(source: Array[Int64], target: Array[Int64]) -> None:
    for i in range(len(source)):
        target[i] = source[i] + 1


def copy_bytes(source: Array[Int8], target: Array[Int8]) -> None:
    for i in range(len(source)):
        target[i] = source[i]


def load_store_load(a: Array[Float64], b: Array[Float64]) -> Float64:
    total = 0.0
    for i in range(len(a)):
        before = a[i]
        b[i] = before + 1.0
        total += a[i] - before
    return total


def load_that_looks_invariant(a: Array[Float32], b: Array[Float32]) -> None:
    for i in range(len(a)):
        b[i] = b[i] + a[0]


def store_that_looks_dead(a: Array[Int64], b: Array[Int64]) -> Int64:
    if len(a) < 2:
        return 0
    a[1] = 40
    seen = b[0] + b[1]
    a[1] = 50
    return seen


def transpose_in_place(a: Array[Int64], b: Array[Int64]) -> None:
    for i in range(len(a)):
        for j in range(len(a)):
            b[j, i] = a[i, j]
