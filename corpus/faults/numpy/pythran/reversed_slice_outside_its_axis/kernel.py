"""pythran gives a wrong value for indexing, given a slice that reaches outside its axis.

Right: result is an array of float64 with the shape (1, 0). pythran gives an array of float64 with the shape (1, 1).
"""

import numpy as np


def kernel(x0):
    return x0[1:-1, -2::-1]


def inputs():
    x0 = np.array([[0.0], [0.0], [0.0]], np.float64)
    return (x0,)
