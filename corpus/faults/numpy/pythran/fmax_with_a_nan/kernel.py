"""pythran gives a wrong value for `np.fmax` or `np.fmin` on float values, given a NaN.

Right: result[0, 0, 0] is 0.0. pythran gives nan.
"""

import numpy as np


def kernel(x0, x1):
    return np.fmax(x0, x1)


def inputs():
    x0 = np.array([[[np.nan]]], np.float64)
    x1 = np.array([[[0.0]]], np.float64)
    return (x0, x1)
