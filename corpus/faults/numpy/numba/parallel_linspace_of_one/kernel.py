"""numba gives a wrong value for `np.linspace` on float and integer values, under `parallel`.

Right: result[0] is 3.0. numba:parallel gives nan.
"""

import numpy as np


def kernel(x0):
    return np.linspace(3.0, 2.0, x0)


def inputs():
    return (1,)
