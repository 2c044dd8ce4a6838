"""numba raises ValueError, and Python does not, in `np.isclose`.

On numba, it raised ValueError: operands could not be broadcast together with remapped shapes, and the Python did not.
"""

import numpy as np


def kernel(x0, x1):
    return np.isclose(x0, x1)


def inputs():
    x0 = np.array([[0.0], [0.0]], np.float64)
    x1 = np.array([[0.0], [0.0]], np.float64)
    return (x0, x1)
