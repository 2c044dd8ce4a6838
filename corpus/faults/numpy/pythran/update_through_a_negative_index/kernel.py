"""pythran writes outside an array in indexing with an array of indices on float values, given a negative index.

On pythran, it wrote 4 bytes before an argument.
"""

import numpy as np


def kernel(x0, x1):
    x0[x1] *= 0.0


def inputs():
    x0 = np.array([-0.25, 0.75, -1.0, -2.5], np.float32)
    x1 = np.array([-1, 0, 1], np.int64)
    return (x0, x1)
