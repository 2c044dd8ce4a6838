"""A store to one argument is not seen through another that shares its memory.

Right: result[0] is 6.0. torch gives 1.0.
"""

import numpy as np


def kernel(a, b):
    a += 5
    return b + 1


def inputs():
    memory = np.zeros(3)
    return (memory[:2], memory[:3])
