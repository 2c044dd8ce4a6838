"""numba gives a wrong value for `//` or `np.divmod` on float values.

Right: result is 1499999999.0. numba gives 1500000000.0.
"""

import numpy as np


def kernel(x0, x1):
    return np.floor_divide(x0, x1)


def inputs():
    return (np.float64(1.5), np.float64(1e-09))
