"""pythran gives a wrong value for `np.fill`, among other statements.

Right: c[0, 0, 0] is 0.0. pythran gives 1.0.
"""

import numpy as np


def kernel(c, s, value):
    (c if value else c[::1]).fill(s)


def inputs():
    c = np.array([[[1.0]]], np.float64)
    return (c, 0.0, False)
