"""pythran gives the wrong dtype or shape for `np.deg2rad` on float32 values.

Right: result is an array of float32 with the shape (1,). pythran gives an array of float64 with the shape (1,).
"""

import numpy as np


def kernel(x0):
    return np.deg2rad(x0)


def inputs():
    x0 = np.array([0.0], np.float32)
    return (x0,)
