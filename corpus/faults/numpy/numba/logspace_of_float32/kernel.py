"""numba gives the wrong dtype or shape for `np.logspace` on float32 values.

Right: result is an array of float32 with the shape (50,). numba gives an array of float64 with the shape (50,).
"""

import numpy as np


def kernel(x0):
    return np.logspace(x0, 1)


def inputs():
    return (np.float32(0.0),)
