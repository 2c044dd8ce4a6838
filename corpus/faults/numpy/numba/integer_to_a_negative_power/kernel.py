"""numba gives a wrong value for `**` on integer values, given a negative exponent.

Right: result is 0.1. numba gives 0.
"""

import numpy as np


def kernel(value):
    return 10 ** value


def inputs():
    return (-1,)
