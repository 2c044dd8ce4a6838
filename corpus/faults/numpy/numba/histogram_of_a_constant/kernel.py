"""numba gives a wrong value for `np.histogram`.

Right: result[0][5] is 1. numba gives 0.
"""

import numpy as np


def kernel(x0):
    return np.histogram(x0)


def inputs():
    x0 = np.array([0.0], np.float64)
    return (x0,)
