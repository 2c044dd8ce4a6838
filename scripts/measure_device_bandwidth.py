"""Measures how fast kernels move arrays that stay on a Vulkan device, beside the device's own copy of one.

    python scripts/measure_device_bandwidth.py [DEVICE]

Bytes read and bytes written both count. A time is the median of whole calls from Python, on the wall clock.
"""

import statistics
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from samebits.compiler import load, to_device

ARRAY_BYTES = 1 << 29
CALLS = 15
KERNELS = """
from postpyc import vectorize
from postyp import Float32, Float64, Int64

@vectorize
def triad_float64(a: Float64, b: Float64) -> Float64:
    return a + 3.0 * b

@vectorize
def triad_float32(a: Float32, b: Float32) -> Float32:
    return a + Float32(3.0) * b

@vectorize
def triad_int64(a: Int64, b: Int64) -> Int64:
    return a + 3 * b
"""


def gigabytes_a_second(arrays: int, call: Callable[[], object]) -> float:
    call()
    return arrays * ARRAY_BYTES / statistics.median(timeit.repeat(call, number=1, repeat=CALLS)) / 1e9


def measure(kernel: Callable[..., object], dtype: np.dtype, device: str | None) -> str:
    a = np.random.default_rng(0).integers(1, 1000, ARRAY_BYTES // dtype.itemsize).astype(dtype)
    first, second, out = (to_device(each, device) for each in (a, a[::-1], np.zeros_like(a)))
    resident = gigabytes_a_second(3, lambda: kernel(first, second, out=out))
    if not np.array_equal(out, a + 3 * a[::-1]):
        sys.exit(f"error: the kernel for {dtype} gave a wrong result")
    copy = gigabytes_a_second(2, first.copy)
    return f"{dtype}: {resident:.0f} GB/s, which is {resident / copy:.0%} of a copy's {copy:.0f} GB/s"


def main(device: str | None = None) -> None:
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "kernels.py")).write_text(KERNELS)
        kernels = load(path, backend="vulkan", device=device)
    print(to_device(0, device))
    for name in kernels:
        print(measure(kernels[name], np.dtype(name.removeprefix("triad_")), device))


if __name__ == "__main__":
    main(*sys.argv[1:2])
