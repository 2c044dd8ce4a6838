"""numba gives a wrong value for `np.spacing` on float values, given a negative zero.

Right: result[0, 0] is 5e-324. numba gives -5e-324.
"""

import numpy as np


def kernel(x0):
    return np.spacing(x0)


def inputs():
    x0 = np.array([[-0.0]], np.float64)
    return (x0,)
