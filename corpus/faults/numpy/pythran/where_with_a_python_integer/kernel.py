"""pythran gives the wrong dtype or shape for `np.where` on integer and narrow integer values.

Right: result is an array of uint8 with the shape (1,). pythran gives an array of int64 with the shape (1,).
"""

import numpy as np


def kernel(x0, x1, x2):
    return np.where(x0, x1, x2)


def inputs():
    x0 = np.array([0], np.int64)
    x1 = np.array([0], np.uint8)
    return (x0, x1, 0)
