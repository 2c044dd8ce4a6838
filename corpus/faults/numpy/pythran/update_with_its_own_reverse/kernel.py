"""pythran gives a wrong value for an in-place operator, or a ufunc with an output, given operands that overlap in memory.

Right: result[1] is 1.0. pythran gives 2.0.
"""

import numpy as np


def kernel(x0):
    x0 += x0[::-1]
    return x0


def inputs():
    x0 = np.array([0.0, 1.0], np.float64)
    return (x0,)
