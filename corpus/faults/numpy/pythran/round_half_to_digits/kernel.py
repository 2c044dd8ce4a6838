"""pythran gives a wrong value for `round` on float values.

Right: result is 2.2. pythran gives 2.3.
"""

import numpy as np


def kernel(x0):
    return round(x0, 1)


def inputs():
    return (np.float64(2.25),)
