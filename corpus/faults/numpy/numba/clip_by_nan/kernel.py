"""numba gives a wrong value for `np.clip` on float values, given a NaN.

Right: result[0] is nan. numba gives 0.0.
"""

import numpy as np


def kernel(x0, x1, x2):
    return x0.clip(x1, x2)


def inputs():
    x0 = np.array([0.0], np.float64)
    return (x0, np.float64(0.0), np.float64(np.nan))
