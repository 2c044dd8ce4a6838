"""Python's `abs(a)` gives a `torch.Tensor`.

Right: result is an array. torch gives a Tensor.
"""

import numpy as np


def kernel(a):
    return abs(a)


def inputs():
    return (np.array([1, 2]),)
