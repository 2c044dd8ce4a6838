"""numba gives the wrong dtype or shape for `/` on narrow integer arrays.

Right: result is an array of float64 with the shape (1, 1). numba gives an array of float32 with the shape (1, 1).
"""

import numpy as np


def kernel(x0, x1):
    return x0 / x1


def inputs():
    x0 = np.array([[0]], np.uint8)
    return (x0, np.uint8(1))
