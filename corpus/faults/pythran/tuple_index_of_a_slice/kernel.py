from postyp import Array, Int32, Shape


def kernel(a: Array[Int32, Shape[None, None]], b: Int32) -> Int32:
    return a[b, 0]
