"""pythran gives the wrong dtype or shape for `np.floor` or `np.ceil` or `np.trunc` on bool values.

Right: result is an array of bool with the shape (1, 1). pythran gives an array of float64 with the shape (1, 1).
"""

import numpy as np


def kernel(x0):
    return np.floor(x0)


def inputs():
    x0 = np.array([[False]], np.bool_)
    return (x0,)
