"""Most of the time goes to math functions."""

from postpyc import guvectorize, vectorize
from postpyc.math import asin, cos, exp, sin, sqrt
from postyp import Array, Float64

EARTH_RADIUS: Float64 = 6371.0


@vectorize
def logistic(x: Float64) -> Float64:
    return 1.0 / (1.0 + exp(-x))


def _half_versine(angle: Float64) -> Float64:
    half = sin(0.5 * angle)
    return half * half


@vectorize
def haversine(lat1: Float64, lon1: Float64, lat2: Float64, lon2: Float64) -> Float64:
    h = _half_versine(lat2 - lat1) + cos(lat1) * cos(lat2) * _half_versine(lon2 - lon1)
    return 2.0 * EARTH_RADIUS * asin(sqrt(h))


@guvectorize([], "(n)->(n)")
def softmax(x: Array[Float64], out: Array[Float64]) -> None:
    largest = x[0]
    for i in range(1, len(x)):
        if x[i] > largest:
            largest = x[i]
    total = 0.0
    for i in range(len(x)):
        out[i] = exp(x[i] - largest)
        total += out[i]
    for i in range(len(x)):
        out[i] = out[i] / total


@guvectorize([], "(n),(n),(n)->()")
def potential(x: Array[Float64], y: Array[Float64], mass: Array[Float64], out: Array[Float64]) -> None:
    energy = 0.0
    for i in range(len(x)):
        for j in range(i):
            dx = x[i] - x[j]
            dy = y[i] - y[j]
            energy -= mass[i] * mass[j] / sqrt(dx * dx + dy * dy + 0.01)
    out[0] = energy
