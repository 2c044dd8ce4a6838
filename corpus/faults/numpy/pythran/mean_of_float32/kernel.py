"""pythran rounds differently from NumPy in `np.mean` on float32 values.

Right: result is 0.3333333432674408. pythran gives 0.3333333333333333.
"""

import numpy as np


def kernel(x0):
    return x0.mean()


def inputs():
    x0 = np.array([0.0, 1.0, 0.0], np.float32)
    return (x0,)
