"""torch gives the wrong dtype or shape for `np.median`.

Right: result is 0.0. torch gives an array of float64 with the shape (1,).
"""

import numpy as np


def kernel(x0):
    return np.median(x0)


def inputs():
    x0 = np.array([0.0], np.float64)
    return (x0,)
