"""pythran gives the wrong dtype or shape for `np.outer` on narrow integer values.

Right: result is an array of int8 with the shape (1, 1). pythran gives an array of int32 with the shape (1, 1).
"""

import numpy as np


def kernel(x0, x1):
    return np.outer(x0, x1)


def inputs():
    x0 = np.array([0], np.int8)
    x1 = np.array([0], np.int8)
    return (x0, x1)
