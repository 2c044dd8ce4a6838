from postyp import Array, Int64, Shape


def kernel(a: Array[Int64, Shape[None, None, None, None]], b: Int64, c: Int64, d: Int64, e: Int64, f: Int64) -> None:
    a[b, c][d][e] = f
