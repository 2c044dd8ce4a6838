"""torch gives a zero the wrong sign in `%` or `np.divmod` on float values.

Right: result[0] is -0.0. torch gives 0.0.
"""

import numpy as np


def kernel(x0, x1):
    return x0 % x1


def inputs():
    x0 = np.array([0.0], np.float64)
    x1 = np.array([-1.0], np.float64)
    return (x0, x1)
