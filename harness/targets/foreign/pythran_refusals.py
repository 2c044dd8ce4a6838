"""What Pythran 0.19 refuses in a NumPy program. Each entry has features that no one statement may have together."""

from __future__ import annotations

_MISSING = (
    *("nanmean", "nanprod", "nanmedian", "nancumsum", "nancumprod", "nanvar", "nanstd", "trapezoid", "histogram"),
    *("percentile", "nanpercentile", "quantile", "cov", "corrcoef", "kron", "vander", "linalg.det", "linalg.inv"),
    *("moveaxis", "broadcast_arrays", "asfortranarray", "dstack", "column_stack", "hsplit", "take_along_axis"),
    *("extract", "isin", "setxor1d", "tril_indices", "triu_indices", "geomspace"),
    *("gcd", "lcm", "positive", "exp2", "sinc", "float_power"),
)
_NO_KEYWORDS = {
    **dict.fromkeys(("count_nonzero", "append", "insert", "split", "array_split", "take", "nanarg*"), "axis"),
    **dict.fromkeys(("sum", "max"), "keepdims"),
    **{"ediff1d": "*", "nan_to_num": "*", "unwrap": "period", "bincount": "minlength", "cumsum": "dtype"},
}
_NO_AXIS_OF_A_VECTOR = ("mean", "var", "std", "argmax", "argmin")
_NO_COMPLEX = (
    *("greater*", "less*", "*argmax", "*argmin", "clip", "fmax", "fmin", "nan_to_num", "searchsorted"),
    *("round", "any", "all"),
)
_LAZY = ("view", "transposed", "selected", "computed")

REFUSES = (
    *("form:prange", "op:*:ellipsis", "op:index:newaxis-first"),
    *("layout:reversed", "layout:broadcast", "layout:unaligned", "layout:fortran param:3d"),
    *(f"op:{name}" for name in _MISSING),
    *("op:reshape:function", "op:sort:method"),
    *(f"op:{name}:{keyword}=" for name, keyword in _NO_KEYWORDS.items()),
    *(f"op:{name}:axis= op:{name}:0:1d" for name in _NO_AXIS_OF_A_VECTOR),
    *(f"op:{name}:?:complex" for name in _NO_COMPLEX),
    *("op:matmul:?:3d", "op:dot:?:3d", "op:*divmod:?:float", "op:divmod:?:?d"),
    *("op:digitize:2:*", "op:fill_diagonal:2:*", "op:fill_diagonal:1:?d", "op:repeat:1:?d"),
    *("op:tile:0:[23]d", "op:tri[lu]:0:[13]d", "op:put:2:scalar"),
    # A ufunc takes no output.
    *(f"op:{name}:2:*" for name in ("add", "subtract", "multiply")),
    "op:remainder-in-place:0:?d",
    *("op:store-by-*:tuple", "op:index-by-mask:tuple", "op:index-by-array*:1:[23]d"),
    # A slice, a transpose, a selection and a ufunc's result are each a C++ type, with fewer operations than an array.
    *(f"op:{name}:0:strided op:{name}:0:{kind}" for name in ("real", "imag") for kind in ("float", "*int*", "bool")),
    *("op:trim_zeros:0:strided", "op:outer:?:strided", "op:vdot:?:strided", "op:swapaxes:0:view"),
    *(f"op:trim_zeros:0:{origin}" for origin in _LAZY),
    *("op:index:0:selected op:index:step", "op:store-by-*:0:computed", "op:fill:0:computed"),
    *("op:intersect1d:?:view", "op:intersect1d:?:strided"),
    "op:vstack:0:1d op:vstack:0:strided",
    # These compile, and then raise a RuntimeError.
    *(f"op:{name}:0:{kind}" for name in ("put", "putmask") for kind in (*_LAZY, "strided", "fortran")),
)
