"""pythran raises ValueError, and Python does not, in `np.sum` or `np.prod`, given a negative axis or other parameter.

On pythran, it raised ValueError: (axis out of bounds), and the Python did not.
"""

import numpy as np


def kernel(x0):
    return np.prod(x0, axis=-1)


def inputs():
    x0 = np.array([0.0], np.float64)
    return (x0,)
