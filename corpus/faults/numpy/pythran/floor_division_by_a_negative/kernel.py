"""pythran gives a wrong value for `//` on integer values, given a negative value.

Right: result is 0. pythran gives -2.
"""

import numpy as np


def kernel(x0, x1):
    return x0 // x1


def inputs():
    return (0, -1)
