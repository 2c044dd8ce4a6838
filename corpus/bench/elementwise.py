"""Straight-line arithmetic on each element."""

from postpyc import vectorize
from postyp import Float32, Float64


@vectorize
def axpy(a: Float64, x: Float64, y: Float64) -> Float64:
    return a * x + y


@vectorize
def polynomial(x: Float64) -> Float64:
    return ((((0.0083 * x + 0.0417) * x + 0.1667) * x + 0.5) * x + 1.0) * x + 1.0


@vectorize
def blend(below: Float32, above: Float32, alpha: Float32) -> Float32:
    return below + (above - below) * alpha


@vectorize
def relative_error(got: Float64, wanted: Float64) -> Float64:
    return abs(got - wanted) / (abs(wanted) + 1e-12)
