"""pythran gives a wrong value for `np.fill` and `int`, where arrays share memory, among other statements.

Right: result is 1. pythran gives 0.
"""

import numpy as np


def kernel(a, v1, s):
    v3 = int(a[0, 1, 1])
    v1.fill(s)
    return v3


def inputs():
    memory = np.zeros(9, np.float64)
    a = np.ndarray((1, 2, 4), np.float64, memory, offset=0, strides=(128, 32, 8))
    a[...] = np.array([[[0.0, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0]]], np.float64)
    v1 = np.ndarray((1, 2, 4), np.float64, memory, offset=8, strides=(128, 32, 8))
    v1[...] = np.array([[[0.0, 0.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0]]], np.float64)
    return (a, v1, 0.0)
