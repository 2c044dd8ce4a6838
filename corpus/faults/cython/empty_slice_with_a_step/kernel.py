from postyp import Array, Int64, Shape


def kernel(a: Array[Int64, Shape[None, None]], b: Int64, c: Int64, d: Int64) -> Int64:
    for i in range(len(a[0, :b:-2])):
        a[0][i] = c
    return d
