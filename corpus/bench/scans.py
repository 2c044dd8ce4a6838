"""Each output depends on the one before."""

from postpyc import guvectorize
from postyp import Array, Float64


@guvectorize([], "(n)->(n)")
def cumsum(x: Array[Float64], out: Array[Float64]) -> None:
    total = 0.0
    for i in range(len(x)):
        total += x[i]
        out[i] = total


@guvectorize([], "(n),()->(n)")
def moving_average(x: Array[Float64], alpha: Float64, out: Array[Float64]) -> None:
    out[0] = x[0]
    for i in range(1, len(x)):
        out[i] = alpha * x[i] + (1.0 - alpha) * out[i - 1]


@guvectorize([], "(n)->(n)")
def drawdown(price: Array[Float64], out: Array[Float64]) -> None:
    peak = price[0]
    for i in range(len(price)):
        if price[i] > peak:
            peak = price[i]
        out[i] = peak - price[i]
