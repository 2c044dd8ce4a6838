"""pythran crashes in `round` on integer values, given a negative value.

On pythran, the process that ran the function was killed by SIGFPE.
"""

import numpy as np


def kernel(x0):
    return round(x0, -1)


def inputs():
    return (np.int64(0),)
