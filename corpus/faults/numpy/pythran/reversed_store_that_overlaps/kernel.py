"""pythran gives a wrong value for an assignment to a part of an array, given a negative step and operands that overlap in memory.

Right: x0[1, 0] is 1.0. pythran gives 0.0.
"""

import numpy as np


def kernel(x0):
    x0[:0:-1, :] = x0[:-1, :]


def inputs():
    x0 = np.array([[0.0], [0.0], [1.0], [0.0]], np.float64)
    return (x0,)
