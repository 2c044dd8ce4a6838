from postpyc import guvectorize
from postyp import Array, Int64


@guvectorize([], "(),(),(),(),(),(),(),(),(),(),()->(n),()")
def kernel(a: Int64, b: Int64, c: Int64, d: Int64, e: Int64, f: Int64, g: Int64, h: Int64, p8: Int64, p9: Int64, p10: Int64, out: Array[Int64], out1: Array[Int64]) -> None:
    for i in range(g):
        out[i] = h
    t = f
    while d:
        t = t + e
        if t > b:
            break
        while True:
            p9 = p9 + c
            u = out[0]
            if p9 > a or p10:
                break
        p8 = p8 + u
    out1[0] = p8
