"""jax rearranges arithmetic under `jit`, which then rounds differently.

Right: result is -0.8333333333333334. jax gives -0.8333333333333333.
"""

import numpy as np


def kernel(x0):
    return x0 / np.float64(-1.5)


def inputs():
    return (np.float64(1.25),)
