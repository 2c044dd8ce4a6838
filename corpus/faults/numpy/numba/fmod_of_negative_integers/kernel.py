"""numba gives a wrong value for `np.fmod` on integer values, given a negative value.

Right: result[0, 0] is 0. numba gives 1.
"""

import numpy as np


def kernel(x0, x1):
    return np.fmod(x0, x1)


def inputs():
    x0 = np.array([[1]], np.int64)
    x1 = np.array([[-1]], np.int64)
    return (x0, x1)
