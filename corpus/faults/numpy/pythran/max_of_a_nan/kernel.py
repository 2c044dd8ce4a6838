"""pythran gives a wrong value for `np.max` or `np.min` on float values, given a NaN.

Right: result is nan. pythran gives -1.7976931348623157e+308.
"""

import numpy as np


def kernel(x0):
    return np.max(x0)


def inputs():
    x0 = np.array([[np.nan]], np.float64)
    return (x0,)
