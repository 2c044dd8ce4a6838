"""torch gives a copy for `np.flip` and for a slice with a negative step, where NumPy gives a view.

Right: a[0] is 0. torch gives 1.
"""

import numpy as np


def kernel(a, v2_2):
    v0 = a[::-2]
    v0 *= v2_2


def inputs():
    a = np.array([1], np.int16)
    return (a, np.int16(0))
