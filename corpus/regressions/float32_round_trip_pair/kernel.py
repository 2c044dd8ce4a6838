"""Two neighbouring values that pass through Float32 are both rounded."""

from postpyc import guvectorize
from postyp import Array, Float32, Float64


@guvectorize([], "(),()->(),()")
def kernel(a: Float64, b: Float64, real: Array[Float64], imag: Array[Float64]) -> None:
    pair: Array[Float64] = [Float32(a), Float32(b)]
    real[0] = pair[int(a) % 2]
    imag[0] = pair[1 - int(a) % 2]
