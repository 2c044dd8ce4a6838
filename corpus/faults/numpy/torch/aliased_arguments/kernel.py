"""A store to one argument is not seen through another that shares its memory.

Right: result[0] is 10.0. torch gives 0.0.
"""

import numpy as np


def kernel(a, b):
    a.fill(5)
    return b * 2


def inputs():
    memory = np.zeros(3)
    return (memory[:2], memory[:3])
