"""pythran gives a wrong value for indexing, given an array that is not in C order, where a variable is assigned in several places.

Right: result is an array of int32 with the shape (1, 1). pythran gives an array of int32 with the shape (2, 1).
"""

import numpy as np


def kernel(v0, value):
    if value:
        v0 = v0[:-1]
    return v0


def inputs():
    memory = np.zeros(3, np.int32)
    v0 = np.ndarray((2, 1), np.int32, memory, offset=0, strides=(8, 4))
    v0[...] = np.array([[0], [0]], np.int32)
    return (v0, True)
