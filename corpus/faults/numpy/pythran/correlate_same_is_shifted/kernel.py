"""pythran gives a wrong value for `np.convolve` or `np.correlate`.

Right: result[0] is 0.0. pythran gives 1.0.
"""

import numpy as np


def kernel(x0, x1):
    return np.correlate(x0, x1, 'same')


def inputs():
    x0 = np.array([0.0, 1.0], np.float64)
    x1 = np.array([0.0, 1.0], np.float64)
    return (x0, x1)
