"""numba gives a zero the wrong sign in `%` on float values.

Right: result is -0.0. numba gives 0.0.
"""

import numpy as np


def kernel(x0, x1):
    return np.remainder(x0, x1)


def inputs():
    return (np.float64(0.0), np.float64(-1.0))
