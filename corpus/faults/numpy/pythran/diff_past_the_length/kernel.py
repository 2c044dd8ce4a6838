"""pythran raises SystemError, and Python does not, in `np.diff`, among other statements.

On pythran, it raised SystemError: <built-in function kernel> returned a result with an exception set, and the Python did not.
"""

import numpy as np


def kernel(v3):
    return (v3, np.diff(v3, 3))


def inputs():
    memory = np.zeros(1, np.int64)
    v3 = np.ndarray((1, 1), np.int64, memory, offset=0, strides=(16, 0))
    v3[...] = np.array([[0]], np.int64)
    return (v3,)
