"""numba gives a wrong value for indexing, given a slice that reaches outside its axis, under `parallel`.

Right: result is an array of float64 with the shape (1, 5). numba:parallel gives an array of float64 with the shape (1, 4).
"""

import numpy as np


def kernel(x0):
    return x0[:-1, -9:9]


def inputs():
    x0 = np.full((2, 5), np.float64(0.0), np.float64)
    return (x0,)
