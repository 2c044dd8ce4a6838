"""pythran gives a wrong value for `np.trace`, given an array that is not in C order.

Right: result is 0.0. pythran gives 1.3920684645653175e+105.
"""

import numpy as np


def kernel(x0):
    return np.trace(x0)


def inputs():
    memory = np.zeros(7, np.float64)
    x0 = np.ndarray((2, 3), np.float64, memory, offset=0, strides=(32, 8))
    x0[...] = np.array([[0.0, 0.0, 0.0], [0.0, 0.0, 0.0]], np.float64)
    return (x0,)
