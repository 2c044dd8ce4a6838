from postyp import Float32, Int64
from samebits.compiler import gpu


@gpu.kernel
def kernel(a: Int64, b: Int64, c: Float32) -> None:
    t = gpu.shared(Float32, 1)
    if a:
        gpu.atomic_add(t, b, gpu.atomic_exchange(t, b, c))
