"""numba gives a wrong value for `np.round` on integer values, given a huge value.

Right: result[0] is 7881299347898367. numba gives 7881299347898366.
"""

import numpy as np


def kernel(x0):
    return np.round(x0, 1)


def inputs():
    x0 = np.array([7881299347898367], np.int64)
    return (x0,)
