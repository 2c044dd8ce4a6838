from postyp import Array, Shape, UInt8


def kernel(a: Array[UInt8, Shape[None, None, None]]) -> UInt8:
    return a[0][0][0]
