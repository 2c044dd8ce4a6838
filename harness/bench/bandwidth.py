"""How fast kernels move arrays that stay on a Vulkan device, beside the device's own copy. This runs in a worker."""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...compiler import driver, to_device
from ...compiler.errors import DeviceLimit
from ...compiler.options import Options
from ..targets.hosting.library import load_anywhere

DTYPES = ("Float32", "Float64", "Int64")
# On a GPU each array is far larger than the caches. SwiftShader would take minutes over one of that size.
GPU_ARRAY_BYTES, CPU_ARRAY_BYTES = 1 << 29, 1 << 24
_LEAST_ARRAY_BYTES = 1 << 24
_MOST_CALLS = 15
_TRIAD = """\
from postpyc import vectorize
from postyp import {dtype}

@vectorize
def triad(a: {dtype}, b: {dtype}) -> {dtype}:
    return a + {dtype}(3) * b
"""


@dataclass(frozen=True, slots=True)
class Bandwidth:
    """Speeds in GB/s, of bytes read and bytes written, from the median time of whole calls from Python."""

    dtype: str
    array_bytes: int
    triad: float
    copy: float
    share_of_copy: float
    is_right: bool


def measure_bandwidth(options: Options, dtype: str, array_bytes: int, seconds: float) -> Bandwidth:
    """Times `a + 3 * b` and a copy for about `seconds`, on smaller arrays if the device has no room for these."""
    kernel = load_anywhere(driver.analyze_text(_TRIAD.format(dtype=dtype)), options)["triad"]
    while True:
        try:
            return _measure(kernel, options, dtype, array_bytes, seconds)
        except DeviceLimit:
            if (array_bytes := array_bytes // 2) < _LEAST_ARRAY_BYTES:
                raise


def _measure(kernel: Callable[..., Any], options: Options, dtype: str, array_bytes: int, seconds: float) -> Bandwidth:
    numpy_type = np.dtype(dtype.lower())
    a = np.random.default_rng(0).integers(1, 1000, array_bytes // numpy_type.itemsize, np.int16).astype(numpy_type)
    first, second, out = (to_device(each, options.device) for each in (a, a[::-1], np.zeros_like(a)))
    triad = 3 * array_bytes / _median_seconds(lambda: kernel(first, second, out=out), seconds / 2) / 1e9
    copy = 2 * array_bytes / _median_seconds(first.copy, seconds / 2) / 1e9
    return Bandwidth(dtype, array_bytes, triad, copy, triad / copy, np.array_equal(out, a + 3 * a[::-1]))


def _median_seconds(call: Callable[[], object], seconds: float) -> float:
    deadline = time.perf_counter() + seconds
    call()  # The driver may compile now, and memory is touched for the first time.
    times: list[float] = []
    while len(times) < _MOST_CALLS and (not times or time.perf_counter() < deadline):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)
