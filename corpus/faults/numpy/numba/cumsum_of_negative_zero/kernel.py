"""numba gives a zero the wrong sign in `np.cumsum` on float values.

Right: result[0] is -0.0. numba gives 0.0.
"""

import numpy as np


def kernel(x0):
    return x0.cumsum()


def inputs():
    x0 = np.array([[[-0.0]]], np.float64)
    return (x0,)
