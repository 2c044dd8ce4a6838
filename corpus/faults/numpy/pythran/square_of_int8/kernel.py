"""pythran gives the wrong dtype or shape for `np.square` on narrow integer values.

Right: result is an array of int8 with the shape (1,). pythran gives an array of int32 with the shape (1,).
"""

import numpy as np


def kernel(x0):
    return np.square(x0)


def inputs():
    x0 = np.array([0], np.int8)
    return (x0,)
