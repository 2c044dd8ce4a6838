"""numba gives a wrong value for an in-place operator, or a ufunc with an output, given operands that overlap in memory.

Right: x0[2, 0] is 2.0. numba gives 4.0.
"""

import numpy as np


def kernel(x0, x1, x2, x3, x4):
    x0[::2, x1:x2] *= x0[::-2, x3:x4][-1:]


def inputs():
    x0 = np.array([[2.0], [0.0], [1.0]], np.float64)
    return (x0, 0, 1, 0, 1)
