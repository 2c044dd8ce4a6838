"""Branches that depend on the data."""

from postpyc import guvectorize, vectorize
from postyp import Array, Float64, Int64


@vectorize
def huber(residual: Float64, delta: Float64) -> Float64:
    size = abs(residual)
    if size <= delta:
        return 0.5 * residual * residual
    return delta * (size - 0.5 * delta)


@vectorize
def tax(income: Float64) -> Float64:
    if income < 10.0:
        return 0.0
    elif income < 40.0:
        return 0.2 * (income - 10.0)
    elif income < 80.0:
        return 6.0 + 0.3 * (income - 40.0)
    else:
        return 18.0 + 0.45 * (income - 80.0)


@vectorize
def mandelbrot(real: Float64, imag: Float64) -> Int64:
    x = 0.0
    y = 0.0
    steps = 0
    while steps < 50 and x * x + y * y <= 4.0:
        next_x = x * x - y * y + real
        y = 2.0 * x * y + imag
        x = next_x
        steps += 1
    return steps


@guvectorize([], "(n)->()")
def count_peaks(signal: Array[Float64], out: Array[Int64]) -> None:
    count = 0
    for i in range(1, len(signal) - 1):
        if signal[i] > signal[i - 1] and signal[i] > signal[i + 1]:
            count += 1
    out[0] = count
