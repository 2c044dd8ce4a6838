from postyp import Array, Int64


def kernel(a: Array[Int64], b: Int64, c: Array[Int64], d: Int64, e: Array[Int64], f: Int64, g: Array[Int64], h: Int64, p8: Array[Int64], p9: Int64, p10: Array[Int64], p11: Int64, p12: Int64, p13: Array[Int64], p14: Int64, p15: Int64, p16: Array[Int64], p17: Array[Int64], p18: Array[Int64], p19: Int64, p20: Array[Int64]) -> Int64:
    a[0] = b
    c[0] = d
    e[0] = f
    g[0] = h
    p8[0] = p9
    p10[0] = p11
    if p12:
        p13[0] = p14
        assert p15
    p16[0] = p17[0]
    p18[0] = p19
    return p20[0]
