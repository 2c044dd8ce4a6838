"""numba gives the wrong dtype or shape for `np.correlate` on bool values.

Right: result is an array of bool with the shape (1,). numba gives an array of int8 with the shape (1,).
"""

import numpy as np


def kernel(x0, x1):
    return np.correlate(x0, x1)


def inputs():
    x0 = np.array([False], np.bool_)
    x1 = np.array([False], np.bool_)
    return (x0, x1)
