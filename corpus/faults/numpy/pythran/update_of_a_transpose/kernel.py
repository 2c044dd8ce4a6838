"""pythran gives a wrong value for an in-place operator, or a ufunc with an output, given an array that is not in C order.

Right: x0[1, 1] is -1.0. pythran gives 0.0.
"""

import numpy as np


def kernel(x0, x1):
    x0 -= x1
    return x0


def inputs():
    x0 = np.array([[0.0, 0.0], [0.0, 0.0]], np.float64).T
    x1 = np.array([[0.0, 0.0], [0.0, 1.0]], np.float64).T
    return (x0, x1)
