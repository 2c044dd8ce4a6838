"""Each output is made from a few neighbours."""

from postpyc import guvectorize
from postyp import Array, Float64


@guvectorize([], "(n)->(n)")
def smooth(x: Array[Float64], out: Array[Float64]) -> None:
    n = len(x)
    out[0] = x[0]
    for i in range(1, n - 1):
        out[i] = 0.25 * x[i - 1] + 0.5 * x[i] + 0.25 * x[i + 1]
    out[n - 1] = x[n - 1]


@guvectorize([], "(m,n)->(m,n)")
def jacobi(grid: Array[Float64], out: Array[Float64]) -> None:
    rows = len(grid)
    columns = len(grid[0])
    for j in range(columns):
        out[0][j] = grid[0][j]
        out[rows - 1][j] = grid[rows - 1][j]
    for i in range(1, rows - 1):
        out[i][0] = grid[i][0]
        for j in range(1, columns - 1):
            out[i][j] = 0.25 * (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1])
        out[i][columns - 1] = grid[i][columns - 1]


@guvectorize([], "(n),(k)->(n)")
def fir(signal: Array[Float64], taps: Array[Float64], out: Array[Float64]) -> None:
    for i in range(len(signal)):
        total = 0.0
        for j in range(len(taps)):
            if j <= i:
                total += taps[j] * signal[i - j]
        out[i] = total
