"""pythran rounds differently from NumPy in `np.sum` on float32 values.

Right: result is 25805.25. pythran gives 25797.514.
"""

import numpy as np


def kernel(x0):
    return x0.sum(axis=0)


def inputs():
    x0 = np.full((36864,), np.float32(0.7000122), np.float32)
    return (x0,)
