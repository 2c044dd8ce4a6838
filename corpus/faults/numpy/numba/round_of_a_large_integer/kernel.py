"""numba gives a wrong value for `round` on integer values, given a huge value.

Right: result is 18014398509481983. numba gives 18014398509481984.
"""

import numpy as np


def kernel(x0):
    return round(x0)


def inputs():
    return (18014398509481983,)
