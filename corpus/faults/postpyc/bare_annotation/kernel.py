from postyp import Array, Int64, UInt32


def kernel(a: UInt32, b: Array[Int64], c: Int64) -> None:
    t: Int64
    t = a
    b[c] = t
