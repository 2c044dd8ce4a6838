"""torch gives the wrong dtype or shape for `np.square` on integer values.

Right: result is an array of int64 with the shape (1,). torch gives an array of float64 with the shape (1,).
"""

import numpy as np


def kernel(x0):
    return np.square(x0)


def inputs():
    x0 = np.array([0], np.int64)
    return (x0,)
