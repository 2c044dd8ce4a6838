"""pythran gives a wrong value for an operator or a ufunc on bool and integer values.

Right: result[0] is 2. pythran gives True.
"""

import numpy as np


def kernel(x0, x1):
    return x0 ^ x1


def inputs():
    x0 = np.array([False], np.bool_)
    return (x0, np.int64(2))
