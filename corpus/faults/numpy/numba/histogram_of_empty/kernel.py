"""numba raises ValueError, and Python does not, in `np.histogram`, given an empty array.

On numba, it raised ValueError: histogram(): max must be larger than min in range parameter, and the Python did not.
"""

import numpy as np


def kernel(x0):
    return np.histogram(x0)


def inputs():
    x0 = np.zeros((0,), np.float64)
    return (x0,)
