"""numba gives the wrong dtype or shape for `np.clip` on bool values.

Right: result is an array of int64 with the shape (1, 1). numba gives an array of bool with the shape (1, 1).
"""

import numpy as np


def kernel(x0):
    return np.clip(x0, 1, 2)


def inputs():
    x0 = np.array([[False]], np.bool_)
    return (x0,)
