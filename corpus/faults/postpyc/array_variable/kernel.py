from postyp import Array, Int64, Shape, UInt8


def kernel(a: Array[UInt8, Shape[None, None]], b: Int64, c: Int64) -> None:
    t = a
    if b < len(t):
        b = c
