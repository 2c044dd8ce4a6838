"""torch gives a wrong value for `max` or `min` on float values, given a NaN.

Right: result is 0.0. torch gives nan.
"""

import numpy as np


def kernel(x0):
    return max(x0)


def inputs():
    x0 = np.array([0.0, np.nan], np.float64)
    return (x0,)
