"""What Pythran 0.19 refuses in a NumPy program. Each entry has features that no one statement may have together."""

from __future__ import annotations

_MISSING = (
    *("nanmean", "nanprod", "nanmedian", "nancumsum", "nancumprod", "percentile", "kron", "linalg.det", "moveaxis"),
    *("asfortranarray", "dstack", "column_stack", "extract", "isin", "gcd", "lcm"),
)
_NO_AXIS = ("count_nonzero", "append", "array_split", "take")
_NO_AXIS_OF_A_VECTOR = ("mean", "var", "std", "argmax", "argmin")
_NO_COMPLEX = ("greater*", "less*", "argmax", "argmin", "clip", "fmax", "fmin", "nan_to_num", "searchsorted")
_PRODUCTS = ("matmul", "dot")

REFUSES = (
    *("form:prange", "op:*:ellipsis"),
    *("layout:reversed", "layout:broadcast", "layout:unaligned", "layout:fortran param:3d"),
    *(f"op:{name}" for name in _MISSING),
    *(f"op:{name}:axis=" for name in _NO_AXIS),
    *(f"op:{name}:axis= op:{name}:0:1d" for name in _NO_AXIS_OF_A_VECTOR),
    *(f"op:{name}:?:complex" for name in _NO_COMPLEX),
    *(f"op:{name}:?:3d" for name in _PRODUCTS),
    # A ufunc takes no output.
    *(f"op:{name}:2:*" for name in ("add", "subtract", "multiply")),
    "op:remainder-in-place:0:?d",
    *("op:store-by-*:tuple", "op:index-by-mask:tuple", "op:sort:method"),
    *("op:real:0:strided", "op:imag:0:strided"),
    "op:*divmod:?:float",
    "op:trim_zeros:0:strided",
    "op:fill:0:[23]d op:fill:0:strided",
    # These compile, and then raise that they are only partly implemented.
    *(f"op:{name}:0:{layout}" for name in ("put", "putmask") for layout in ("strided", "fortran")),
)
