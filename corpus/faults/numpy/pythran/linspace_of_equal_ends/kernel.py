"""pythran gives a wrong value for `np.linspace`.

Right: result is an array of float64 with the shape (50,). pythran gives an array of float64 with the shape (2,).
"""

import numpy as np


def kernel(x0, x1):
    return np.linspace(x0, x1)


def inputs():
    return (np.float64(2.0), np.float64(2.0))
