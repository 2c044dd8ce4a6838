"""torch gives the wrong dtype or shape for `np.logspace` on float and integer values.

Right: result is an array of float64 with the shape (1,). torch gives an array of float32 with the shape (1,).
"""

import numpy as np


def kernel(x0):
    return np.logspace(0.5, 1, x0)


def inputs():
    return (1,)
