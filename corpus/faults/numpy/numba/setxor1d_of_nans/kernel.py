"""numba gives a wrong value for `np.setxor1d` on float values, given a NaN.

Right: result is an array of float64 with the shape (2,). numba gives an array of float64 with the shape (3,).
"""

import numpy as np


def kernel(x0, x1):
    return np.setxor1d(x0, x1)


def inputs():
    x0 = np.array([np.nan, np.nan], np.float64)
    x1 = np.array([0.0], np.float64)
    return (x0, x1)
