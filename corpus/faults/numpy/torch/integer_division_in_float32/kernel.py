"""torch gives the wrong dtype or shape for `/` on narrow integer arrays.

Right: result is an array of float64 with the shape (1,). torch gives an array of float32 with the shape (1,).
"""

import numpy as np


def kernel(x0, x1):
    return x0 / x1


def inputs():
    x0 = np.array([0], np.int16)
    x1 = np.array([1], np.int16)
    return (x0, x1)
