"""pythran gives a wrong value for `%` on float values, given a negative value.

Right: result is -0.5. pythran gives 1.0.
"""

import numpy as np


def kernel(x0, x1):
    return x0 % x1


def inputs():
    return (np.float64(1.0), np.float64(-1.5))
