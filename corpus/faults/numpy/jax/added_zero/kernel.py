"""jax gives a zero the wrong sign in `+` on float values.

Right: result is 0.0. jax gives -0.0.
"""

import numpy as np


def kernel(x0):
    return x0 + 0


def inputs():
    return (np.float64(-0.0),)
