"""What Numba 0.68 refuses in a NumPy program. Each entry has features that no one statement may have together."""

from __future__ import annotations

_NO_AXIS = (
    *("mean", "prod", "max", "min", "any", "all", "cumprod", "median", "var", "std"),
    *("flip", "repeat", "roll", "insert"),
)
_NO_BOOLEANS = ("ediff1d", "real", "imag", "ptp", "round", "trace", "sinc", "angle", "float")
_NO_COMPLEX = (
    *("greater*", "less*", "*argmax", "*argmin", "clip", "fill_diagonal", "isclose", "*median", "histogram"),
    *("builtins.m??",),
)
_IMAGINARY = ("imag", "isreal", "iscomplex")
_BLAS = ("matmul", "dot", "vdot", "linalg.*")

REFUSES = (
    "layout:unaligned",
    *("op:tile", "op:put", "op:putmask", "op:*:keepdims="),
    *(f"op:{name}:axis=" for name in _NO_AXIS),
    *(f"op:{name}:0:bool" for name in _NO_BOOLEANS),
    *(f"op:{name}:{trait}" for name in _BLAS for trait in ("mixed", "?:int", "?:uint*", "?:bool", "?:3d")),
    *(f"op:{name}:?:complex" for name in _NO_COMPLEX),
    "op:*-by-mask:1:[23]d",
    "op:*-in-place:0:uint64 op:*-in-place:1:int",
    "op:absolute:builtin",
    "op:column_stack:0:3d",
    "op:argsort:0:[23]d",
    "op:angle:0:*int* op:angle:0:?d",
    "op:*:masks",
    "op:broadcast_arrays:1:scalar",
    "op:*-by-mask:1:int",
    "op:count_nonzero:axis= op:count_nonzero:0:complex",
    "op:delete:1:bool",
    *(f"op:{name}:0:strided op:{name}:0:{kind}" for name in _IMAGINARY for kind in ("bool", "*int*", "float")),
    "op:*_shift:0:uint64 op:*_shift:0:?d op:*_shift:1:int",
    *(f"op:isclose:0:{layout} op:isclose:1:scalar" for layout in ("strided", "fortran")),
    "op:diff:0:strided",
    "op:kron:?:strided",
    "op:reshape:0:strided",
    "op:reshape:0:fortran",
)
# Its documents say that a parallel array expression does not broadcast.
REFUSES_IN_PARALLEL = ("op:*:broadcast",)
