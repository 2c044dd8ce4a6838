"""pythran gives a wrong value for `np.median` on float values, given a NaN.

Right: result is nan. pythran gives 0.0.
"""

import numpy as np


def kernel(x0):
    return np.median(x0)


def inputs():
    x0 = np.array([[0.0, np.nan], [0.0, 0.0]], np.float64)
    return (x0,)
