"""numba raises ValueError, and Python does not, in `np.extract`, given an empty array.

On numba, it raised ValueError: Cannot extract from an empty array, and the Python did not.
"""

import numpy as np


def kernel(x0, x1):
    return np.extract(x0, x1)


def inputs():
    memory = np.zeros(1, np.float64)
    x0 = np.ndarray((0, 1), np.float64, memory, offset=0, strides=(0, 0))
    memory_2 = np.zeros(1, np.float64)
    x1 = np.ndarray((0, 1), np.float64, memory_2, offset=0, strides=(8, 8))
    return (x0, x1)
