"""Faults of C compilers, and how to keep clear of them."""

from ..protocol import Probe, Workaround

_ROUNDED_PAIR = """\
from postpyc import vectorize
from postyp import Array, f32, f64, i64


@vectorize
def kernel(a: f64, b: f64, index: i64) -> f64:
    pair: Array[f64] = [f32(a), f32(b)]
    return pair[index]
"""

WORKAROUNDS = (
    Workaround(
        "gcc-vector-rounding",
        "gcc 12 vectorizes two neighbouring conversions to Float32 and back, and then drops them both",
        Probe(_ROUNDED_PAIR, (0.1, 0.1, 1), 0.10000000149011612),
        cflags=("-fno-tree-slp-vectorize",),
    ),
)
