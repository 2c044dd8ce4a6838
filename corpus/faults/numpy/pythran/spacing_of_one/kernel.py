"""pythran rounds differently from NumPy in `np.spacing` on float values.

Right: result[1] is 2.220446049250313e-16. pythran gives 0.0.
"""

import numpy as np


def kernel(x0):
    return np.spacing(x0)


def inputs():
    memory = np.zeros(3, np.float64)
    x0 = memory[0:3:2]
    x0[...] = np.array([0.0, 1.0], np.float64)
    return (x0,)
