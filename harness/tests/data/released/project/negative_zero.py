"""A kernel that QBE 1.2 gets wrong, to try findings on. It shows with `--targets qbe --no-workarounds`."""

from postpyc import vectorize
from postyp import Float64


@vectorize
def clipped(x: Float64, limit: Float64) -> Float64:
    """Adding 0.0 turns -0.0 into 0.0, and changes nothing else."""
    if x > limit:
        x = limit
    elif x < -limit:
        x = -limit
    return x + 0.0
