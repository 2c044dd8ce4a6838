from postyp import Array, Bool, Int64


def kernel(a: Array[Int64], b: Bool, c: Bool) -> None:
    a[0] = b ** c
