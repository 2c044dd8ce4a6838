"""numba gives a wrong value for `np.nanmedian` on unsigned integer values, given a huge value.

Right: result is 9.223372036854776e+18. numba gives 0.0.
"""

import numpy as np


def kernel(x0):
    return np.nanmedian(x0)


def inputs():
    x0 = np.array([[9223372036854775808], [9223372036854775808]], np.uint64)
    return (x0,)
