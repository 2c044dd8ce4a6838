"""numba gives a wrong value for `np.max` or `np.min` on float values, given a NaN, under `parallel`.

Right: result is nan. numba:parallel gives -inf.
"""

import numpy as np


def kernel(x0):
    return np.max(x0)


def inputs():
    x0 = np.array([[np.nan]], np.float64)
    return (x0,)
