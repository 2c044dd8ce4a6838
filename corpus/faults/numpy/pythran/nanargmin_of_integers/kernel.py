"""pythran raises ValueError, and Python does not, in `np.nanargmin` on integer values.

On pythran, it raised ValueError: (empty sequence), and the Python did not.
"""

import numpy as np


def kernel(x0):
    return np.nanargmin(x0)


def inputs():
    x0 = np.array([[0]], np.int64)
    return (x0,)
