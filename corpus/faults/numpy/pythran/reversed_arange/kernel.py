"""pythran gives a wrong value for `np.arange` and indexing on integer values, given a negative step.

Right: result[0] is 0. pythran gives -9223372036854775808.
"""

import numpy as np


def kernel(x0):
    return np.arange(x0)[::-1]


def inputs():
    return (1,)
