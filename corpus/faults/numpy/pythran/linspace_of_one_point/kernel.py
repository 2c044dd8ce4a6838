"""pythran gives a wrong value for `np.linspace`.

Right: result is an array of float64 with the shape (1,). pythran gives an array of float64 with the shape (0,).
"""

import numpy as np


def kernel(x0, x1):
    return np.linspace(1, x0, x1)


def inputs():
    return (np.float64(0.0), 1)
