"""pythran gives a wrong value for `np.concatenate`, given a negative axis or other parameter.

Right: result[0] is 0.0. pythran gives 4.650460266536e-310.
"""

import numpy as np


def kernel(x0, x1):
    return np.concatenate((x0, x1), axis=-1)


def inputs():
    x0 = np.array([0.0], np.float64)
    x1 = np.array([0.0], np.float64)
    return (x0, x1)
