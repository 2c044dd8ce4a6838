"""pythran gives a wrong value for `==`, indexing with a mask and `*=`, among other statements.

Right: result[0] is 1.0. pythran gives 0.0.
"""

import numpy as np


def kernel(a, value):
    v0 = a
    v4 = v0[v0 == v0]
    a[:-1] *= value
    return v4


def inputs():
    a = np.array([1.0, 0.0], np.float64)
    value = np.array([0.0], np.float64)
    return (a, value)
