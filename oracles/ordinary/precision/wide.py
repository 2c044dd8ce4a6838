"""Arithmetic in which every float has more precision: arguments, allocations, casts, operators and `math` alike."""

from __future__ import annotations

import builtins
import cmath
import functools
import math
import operator
from pathlib import Path
from typing import Any

import numpy as np

from ..calls import Call
from ..unjit import JIT, Unjitted
from .arguments import changed, is_float
from .instrument import Arithmetic, Function

_SAME_NAME = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh hypot fabs copysign fmod pow"
_INVERSES = "asin acos atan atan2 asinh acosh atanh"
_UFUNCS = {getattr(math, name): getattr(np, name) for name in f"{_SAME_NAME} {_INVERSES}".split()}
_COMPLEX_UFUNCS = {getattr(cmath, f.__name__): ufunc for f, ufunc in _UFUNCS.items() if hasattr(cmath, f.__name__)}
# Like ufuncs, these make a float64 of integers.
_FROM_INTEGERS = {"linspace", "logspace", "geomspace"}
# These look at a type, at the bits of a float, or at their caller's frame.
_UNTOUCHED = {"finfo", "isinstance", "type", "view", "frombuffer", "super", "locals", "range"}
_OF_LAST_PLACES = {"nextafter", "spacing"}
# A product of matrices with more multiplications than this is split.
_LONG_PRODUCT = 1 << 22


class Wide(Arithmetic):
    """`real` is the dtype to compute in. `fell_back` is set if a library took only float64, and `real` is wider."""

    def __init__(self, real: type[np.floating]) -> None:
        super().__init__()
        self._real, self._complex = np.dtype(real), np.result_type(real, 1j)
        self.fell_back = False

    def arguments(self, call: Call, folder: Path | None) -> Call:
        return changed(call, lambda _: None, folder, self._dtype)

    def binary(self, function: Function, a: Any, b: Any) -> Any:
        if function is operator.truediv and isinstance(a, int | np.integer) and abs(a) < 2**64:
            a = self._real.type(a)
        a, b = self._widened(a), self._widened(b)
        if function is operator.matmul and _is_long_product(a, b):
            return _split_product(function, a, b)
        return self._widened(function(a, b))

    def enter_jitted(self, function: Unjitted) -> None:
        super().enter_jitted(function)
        if function.decorator == JIT:
            self.patch(function, "declared", [])
            return
        loops = [
            ([(self._dtype(dtype), is_array) for dtype, is_array in given], out if out is None else self._dtype(out))
            for given, out in function.loops
        ]
        self.patch(function, "loops", loops)

    def library(self, function: Any) -> Function:
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if name in _OF_LAST_PLACES:
            return functools.partial(_of_last_places, function)
        if name in _UNTOUCHED:
            return function
        if function is builtins.complex:
            return lambda real=0, imag=0: self._complex.type(real) + self._complex.type(1j) * imag
        if function is builtins.float or _is_float_type(function):
            return self._dtype(np.dtype(function)).type
        if owner is cmath and function in _COMPLEX_UFUNCS:
            return lambda z: _COMPLEX_UFUNCS[function](self._complex.type(z))
        if owner is math and function in _UFUNCS:
            count = _UFUNCS[function].nin
            return lambda *x: _UFUNCS[function](*map(self._real.type, x)) if len(x) == count else function(*x)

        def call(*arguments: Any, **keywords: Any) -> Any:
            operands = (owner, *arguments) if isinstance(owner, np.ndarray) else arguments
            if name in ("dot", "matmul") and len(operands) == 2 and not keywords and _is_long_product(*operands):
                return _split_product(getattr(np, name), *operands)
            keywords = {key: self._argument(value) for key, value in keywords.items()}
            try:
                result = function(*map(self._argument, arguments), **keywords)
                if is_float(result) and np.result_type(result) != self._dtype(np.result_type(result)):
                    self.fell_back |= owner is math or owner is cmath
                    if isinstance(function, np.ufunc) or name in _FROM_INTEGERS:
                        first = np.asarray(arguments[0])
                        first = first.astype(np.promote_types(first.dtype, self._real))[()]
                        result = function(first, *map(self._argument, arguments[1:]), **keywords)
                return self._widened(result)
            except TypeError:
                # LAPACK, for one, takes no long double.
                self.fell_back = True
                return self._widened(function(*map(_double, arguments), **keywords))

        return call

    def _dtype(self, dtype: np.dtype) -> np.dtype:
        return np.promote_types(dtype, self._real) if dtype.kind in "fc" else dtype

    def _argument(self, value: Any) -> Any:
        # An array stays as it is, since the function may write to it.
        if _is_float_type(value):
            return self._dtype(np.dtype(value))
        return value if isinstance(value, np.ndarray) else self._widened(value)

    def _widened(self, value: Any) -> Any:
        if type(value) is self._real.type or not is_float(value):
            return value
        if not isinstance(value, np.ndarray):
            return self._dtype(np.result_type(value)).type(value)
        # A copy of a view would not see later writes.
        return value if value.base is not None else value.astype(self._dtype(value.dtype), copy=False)


def _of_last_places(function: Function, *arguments: Any, **keywords: Any) -> Any:
    """Gives up the run on an array that was widened: its last place is another, and no nearer any true value."""
    if any(isinstance(each, np.ndarray) for each in arguments):
        raise ArithmeticError("it has no higher precision")
    return function(*arguments, **keywords)


def _is_float_type(value: Any) -> bool:
    if isinstance(value, np.dtype):
        return value.kind in "fc"
    return isinstance(value, type) and issubclass(value, float | complex | np.inexact)


def _double(value: Any) -> Any:
    if not is_float(value) or not isinstance(value, np.ndarray | np.generic):
        return value
    return value.astype(np.complex128 if value.dtype.kind == "c" else np.float64)


def _is_long_product(a: Any, b: Any) -> bool:
    if not all(type(x) is np.ndarray and x.ndim > 1 and x.dtype.char in "gG" for x in (a, b)):
        return False
    return a.size * b.shape[-1] > _LONG_PRODUCT and all(np.isfinite(_double(x)).all() for x in (a, b))


def _split_product(multiply: Function, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Returns a product of long double matrices from three of BLAS's, as in Ozaki's scheme.

    NumPy's own is a hundred times slower, and cannot be interrupted. The leading bits are so few that their product
    is exact, and so only what the other bits add is rounded.
    """
    bits = (np.finfo(np.float64).nmant - a.shape[-1].bit_length()) // 2

    def split(x: np.ndarray, axis: int) -> tuple[np.ndarray, np.ndarray]:
        double = _double(x)
        unit = np.ldexp(1.0, np.maximum(np.frexp(abs(double).max(axis, keepdims=True))[1] - bits, -1022))
        leading = np.rint(double / unit) * unit
        return leading, _double(x - leading)

    (a_leading, a_rest), (b_leading, b_rest) = split(a, -1), split(b, -2)
    rest = multiply(a_leading, b_rest) + multiply(a_rest, _double(b))
    return multiply(a_leading, b_leading).astype(np.result_type(a, b)) + rest
