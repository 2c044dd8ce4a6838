"""torch gives a wrong value for indexing, given a negative step.

Right: result is an array of int64 with the shape (1, 3). torch gives an array of int64 with the shape (1, 4).
"""

import numpy as np


def kernel(b):
    return b[1:1 + 1, :0:-1]


def inputs():
    b = np.full((4, 4), np.int64(0), np.int64)
    return (b,)
