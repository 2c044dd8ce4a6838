from postpyc import guvectorize
from postyp import Array, Int64


@guvectorize([], "(),(),(),(),(n)->(n),()")
def kernel(a: Int64, b: Int64, c: Int64, d: Int64, e: Array[Int64], out: Array[Int64], out1: Array[Int64]) -> None:
    i = c
    for i in range(b):
        if d << e[0]:
            break
        out[i] = a
    out1[0] = i
