"""pythran raises ValueError, and Python does not, in indexing with a mask, given an array that is not in C order.

On pythran, it raised ValueError: (The truth value of an array with more than one element is ambiguous. Use a.any() or a.all()), and the Python did not.
"""

import numpy as np


def kernel(x0, x1):
    return x0[x1]


def inputs():
    memory = np.zeros(3, np.float64)
    x0 = np.ndarray((1, 2), np.float64, memory, offset=0, strides=(40, 16))
    x0[...] = np.array([[0.0, 0.0]], np.float64)
    x1 = np.array([[False, False]], np.bool_)
    return (x0, x1)
