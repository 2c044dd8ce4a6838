"""Operations that a compiler is likely to do with the same code, so that one fault may show in all of them."""

from __future__ import annotations

import functools

import numpy as np

ELEMENTWISE, FLOAT_FUNCTION = "any ufunc", "any ufunc of floats"
_SUMS = ("sum", "mean", "average", "nansum", "nanmean")
_REMAINDERS = ("remainder", "divmod")
SUM, REMAINDER = " or ".join(_SUMS), " or ".join(_REMAINDERS)
# Where two of one family fail alike on one input, the family is blamed. The first two are the ones to try.
_RELATED = (
    *(("max", "min"), ("argmax", "argmin"), ("nanmax", "nanmin"), ("builtins.max", "builtins.min")),
    *(("maximum", "minimum"), ("fmax", "fmin"), ("any", "all"), ("sum", "prod"), ("nansum", "nanprod")),
    *(("cumsum", "cumprod"), ("nancumsum", "nancumprod"), ("var", "std"), ("floor", "ceil", "trunc")),
    *(("less", "greater_equal", "greater", "less_equal"), ("equal", "not_equal"), ("left_shift", "right_shift")),
    *(("bitwise_or", "bitwise_xor", "bitwise_and"), ("logical_or", "logical_and", "logical_xor"), ("gcd", "lcm")),
    *(("tril", "triu"), ("zeros_like", "ones_like"), ("zeros", "ones"), ("flipud", "fliplr"), ("dot", "matmul")),
    *(("vstack", "hstack", "dstack"), ("convolve", "correlate"), ("ravel", "flatten")),
    *(_REMAINDERS, ("floor_divide", "divmod"), _SUMS),
)
MEMBERS = {
    ELEMENTWISE: ("add", "multiply"),
    FLOAT_FUNCTION: ("sqrt", "tanh"),
    **{" or ".join(names): names for names in _RELATED},
}


def ufunc_named(name: str) -> np.ufunc | None:
    """Returns the ufunc of this name, if there is one that works element by element."""
    ufunc = getattr(np, name, None)
    return ufunc if isinstance(ufunc, np.ufunc) and not ufunc.signature else None


@functools.cache
def families_of(name: str) -> tuple[str, ...]:
    """Returns the families of an operation, the widest first."""
    ufunc = ufunc_named(name)
    is_of_floats = ufunc is not None and ufunc.types[0] in ("e->e", "f->f", "ee->e") and name != "divide"
    related = [" or ".join(names) for names in _RELATED if name in names]
    return (*[ELEMENTWISE] * bool(ufunc), *[FLOAT_FUNCTION] * is_of_floats, *related)
