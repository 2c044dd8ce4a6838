"""torch gives a wrong value for `np.sinc` on integer values.

Right: result is 3.8981718325193755e-17. torch gives -2.7827534054836178e-08.
"""

import numpy as np


def kernel(x0):
    return np.sinc(x0)


def inputs():
    return (np.int64(1),)
