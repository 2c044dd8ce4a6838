"""Stochastic arithmetic: the result of each inexact operation is moved by what rounding it in another way could do.

A sum is moved by the last place of its operands and not of its result, since reassociation can do that much. An
operation on *short* numbers, those of a few bits such as 3 or 0.25, is exact in any order, and is left alone.
"""

from __future__ import annotations

import builtins
import cmath
import functools
import math
import operator
import random
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arguments import components, is_float, update
from .instrument import Arithmetic, Function

# Thin noise perturbs the first so many scalar operations, and then about one in so many.
_BEFORE_THINNING, _THINNING = 10_000, 64
_ADDING = (operator.add, operator.sub)
_UFUNC_OPERATORS = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "power": operator.pow,
    "float_power": operator.pow,
    "pow": operator.pow,
}


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Library functions by name, in `math`, `cmath` or NumPy, or as methods.
_ELEMENTARY = _names(
    """sqrt cbrt square reciprocal exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan sinh cosh tanh
    asin acos atan atan2 asinh acosh atanh arcsin arccos arctan arctan2 arcsinh arccosh arctanh hypot erf erfc gamma
    lgamma degrees radians deg2rad rad2deg angle phase rect sinc i0"""
)
_SUMS = _names("sum nansum cumsum nancumsum mean nanmean trace")
_SUMS_OF_PRODUCTS = _names("dot vdot inner matmul vecdot matvec vecmat tensordot einsum convolve correlate")
_RANGES = _names("arange linspace logspace geomspace hamming hanning blackman bartlett kaiser")
_ROUNDINGS = _names("round around")
# These subtract what they have rounded, so even short operands can give a large error. Each has how many are data.
_CANCELLING = {
    **dict.fromkeys(_names("var nanvar std nanstd percentile quantile nanpercentile nanquantile roots det slogdet"), 1),
    **dict.fromkeys(_names("cov corrcoef trapezoid trapz gradient polyval polyfit polydiv"), 2),
    **dict.fromkeys(_names("average interp"), 3),
}
_ALGORITHMS = frozenset(_CANCELLING) | _names(
    """prod nanprod cumprod nancumprod median nanmedian cross outer kron polymul vander unwrap bincount histogram polar
    norm"""
)
_MATRIX_MODULES = ("numpy.linalg", "numpy.fft", "scipy.linalg", "scipy.fft")


@dataclass(frozen=True, slots=True)
class Noise:
    """How one sample is perturbed. Each error is uniform within `ulps` round `bias`, both in units of the last place.

    The error of a sum of n terms grows as n to the power `growth`. With `fastmath`, even exact operations and the signs
    of zeros are perturbed. With `keeps_exact`, no sum is that happens to be exact. If it `is_thin`, a long loop has
    only some of its operations perturbed, each by more, which is far quicker.
    """

    seed: int
    ulps: float = 1.0
    bias: float = 0.0
    growth: float = 0.5
    fastmath: bool = False
    keeps_exact: bool = False
    is_thin: bool = False

    @property
    def is_large(self) -> bool:
        return self.ulps >= 2


@dataclass(frozen=True, slots=True)
class _Format:
    """A number is short if it is a multiple of 1 / `grid`, and under `bound`."""

    eps: float
    tiny: float
    largest: float
    grid: float
    bound: float

    def is_short(self, x: Any) -> Any:
        if type(x) is np.ndarray:
            scaled = x * self.grid
            return (scaled == np.rint(scaled)) & (abs(x) < self.bound)
        return abs(x) < self.bound and not (x.real * self.grid % 1 or x.imag * self.grid % 1)


@functools.cache
def _format(kind: Any) -> _Format:
    info = np.finfo(kind)
    bits = (info.nmant + 1) // 3
    limits = float(info.eps), float(info.smallest_subnormal), float(info.max)
    return _Format(*limits, 2.0**bits, 2.0 ** (info.nmant + 1 - 2 * bits))


# Each common type of scalar, with the Python type that holds it, which is far quicker to compute with than an array.
_SCALARS = {kind: (_format(kind), float) for kind in (float, np.float64, np.float32)}
_SCALARS |= {kind: (_format(kind), complex) for kind in (complex, np.complex128, np.complex64)}


class Noisy(Arithmetic):
    """No float is taken to be more precise than `eps`. `is_exact` stays set until an operation is perturbed."""

    def __init__(self, noise: Noise, eps: float = 0.0) -> None:
        super().__init__()
        self._noise, self._eps, self.is_exact = noise, eps, True
        self._scalar_operations = self._to_skip = 0
        self._random, self._generator = random.Random(noise.seed).random, np.random.default_rng(noise.seed)

    def binary(self, function: Function, a: Any, b: Any) -> Any:
        if function is operator.matmul:
            return self._sum(function, (a, b), {}, 2)
        result = function(a, b)
        if not self._noise.is_thin or type(result) is np.ndarray:
            return self._operated(function, result, a, b)
        if self._to_skip:
            self._to_skip -= 1
            return result
        self._scalar_operations += 1
        if self._scalar_operations < _BEFORE_THINNING:
            return self._operated(function, result, a, b)
        self._to_skip = int(2 * _THINNING * self._random())
        return self._operated(function, result, a, b, _THINNING if self._noise.bias else _THINNING**0.5)

    def callee(self, function: Any) -> Function:
        is_skipped = self._to_skip and (type(function) is np.ufunc or getattr(function, "__self__", None) is math)
        return function if is_skipped else super().callee(function)

    def library(self, function: Function) -> Function:
        name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
        if isinstance(owner, np.ufunc) and name in ("reduce", "accumulate"):
            name = {"add": "sum", "multiply": "prod"}.get(owner.__name__, "")
        elif isinstance(owner, np.ndarray | np.generic):
            method = getattr(type(owner), name)
            return function if (noisy := self._model(method, name)) is None else functools.partial(noisy, owner)
        return self._model(function, name) or function

    def _model(self, function: Function, name: str) -> Function | None:
        """Returns a library function with the errors that it may have, or None if it has none."""
        module = getattr(function, "__module__", None) or ""
        is_foreign_ufunc = isinstance(function, np.ufunc) and not hasattr(np, name)
        if name in _UFUNC_OPERATORS:
            model = functools.partial(self._operator, _UFUNC_OPERATORS[name])
        elif name in _ELEMENTARY or is_foreign_ufunc or name in ("abs", "absolute") or function is builtins.float:
            model = self._elementary
        elif name in _SUMS or name in _SUMS_OF_PRODUCTS:
            model = functools.partial(self._sum, factors=1 if name in _SUMS else None)
        elif name in _RANGES:
            model = self._range
        elif name in _ALGORITHMS or name in _ROUNDINGS:
            model = self._algorithm
        elif module.startswith(_MATRIX_MODULES):
            model = functools.partial(self._algorithm, is_normwise=True)
        else:
            return None

        def call(*arguments: Any, **keywords: Any) -> Any:
            # The operands are needed after the result is there, so it must not overwrite them.
            count = getattr(function, "nin", 2 if name == "dot" or name in _ROUNDINGS else len(arguments))
            out = arguments[count] if len(arguments) > count else keywords.pop("out", None)
            if out is None:
                return model(function, arguments, keywords)
            out = out[0] if isinstance(out, tuple) else out
            where = keywords.pop("where", True)
            np.copyto(out, model(function, arguments[:count], keywords), "unsafe", where)
            return out

        return call

    def _overflowed(self, own: _Format) -> float:
        """Returns what stands for a size that is too large for its type: in some orders such a sum overflows."""
        return math.inf if self._noise.is_large else own.largest

    def _moved_scalar(self, x: Any, size: float, is_exact: bool = False, eps: float = 0.0) -> Any:
        """What `_moved` does, for one of `_SCALARS`."""
        (own, plain), noise = _SCALARS[type(x)], self._noise
        if is_exact or not cmath.isfinite(x):
            return -x if noise.fastmath and not x and self._random() < 0.5 else x
        self.is_exact = False
        error = noise.bias + noise.ulps * (2 * self._random() - 1)
        if plain is complex:
            error = complex(error, noise.bias + noise.ulps * (2 * self._random() - 1))
        size = size if size <= own.largest else self._overflowed(own)
        return x + (size * max(own.eps, self._eps, eps) + own.tiny) * error

    def _moved(self, x: np.ndarray, size: Any, is_exact: Any = False, eps: float = 0.0) -> np.ndarray:
        """Returns `x` with errors in the last place of `size`, but for where it `is_exact`."""
        own, noise, moved = _format(x.dtype), self._noise, x.copy()
        is_exact = is_exact | ~np.isfinite(x)
        self.is_exact = self.is_exact and bool(np.all(is_exact))
        unit = np.where(size <= own.largest, size, self._overflowed(own)) * max(own.eps, self._eps, eps) + own.tiny
        for part in components(moved):
            error = unit * (noise.bias + noise.ulps * self._generator.uniform(-1, 1, x.shape))
            np.add(part, error, out=part, where=np.logical_not(is_exact), casting="unsafe")
            if noise.fastmath and self._random() < 0.5:
                np.negative(part, out=part, where=part == 0)
        return moved

    def _updated(self, result: Any, change: Function, *operands: Any) -> Any:
        """Returns `change(result, *operands)`, computed on arrays, in the type of `result`."""
        array = np.asarray(result)
        update(array, change, *(np.asarray(x, None if type(x) is np.ndarray else array.dtype) for x in operands))
        return result if isinstance(result, np.ndarray) else type(result)(array[()])

    def _operated(self, operation: Function, result: Any, a: Any, b: Any, gain: float = 1) -> Any:
        """Returns the `result` of an operator, perturbed. A scalar's error is multiplied by `gain`."""
        if type(result) in _SCALARS:
            own, plain = _SCALARS[type(result)]
            size, is_exact = self._error_of(operation, own, plain(result), plain(a), plain(b))
            return self._moved_scalar(result, size * gain, is_exact)
        if not is_float(result):
            return result

        def change(x: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
            return self._moved(x, *self._error_of(operation, _format(x.dtype), x, a.astype(x.dtype), b.astype(x.dtype)))

        return self._updated(result, change, a, b)

    def _error_of(self, operation: Function, own: _Format, x: Any, a: Any, b: Any) -> tuple[Any, Any]:
        """Returns the size in whose last place an operator's result `x` may be wrong, and whether it is exact."""
        noise, is_exact = self._noise, own.is_short(x)
        if is_exact is not False:
            is_exact = is_exact & own.is_short(a) & own.is_short(b)
        if operation in _ADDING:
            if noise.keeps_exact:
                b = b if operation is operator.add else -b
                is_exact = (x - a == b) & (x - b == a)
            # A difference of equal numbers is often tested for zero, so only the larger noise moves it.
            return abs(a) + abs(b), is_exact | (a == 0) | (b == 0) | ((x == 0) & (not noise.is_large))
        if operation is operator.truediv and (noise.fastmath or noise.keeps_exact):
            is_exact = is_exact & own.is_short(1 / (b + (b == 0)))
        is_exact = is_exact | (x == 0) | (b == 1)
        if operation is operator.pow:
            # As by repeated multiplication, or through `exp` and `log`.
            return abs(x) * (1 + abs(b) / 2), is_exact | (a == 1) | (b == 0)
        return abs(x), is_exact

    def _operator(self, operation: Function, function: Function, arguments: Any, keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        return self._operated(operation, result, *arguments) if len(arguments) == 2 else result

    def _elementary(self, function: Function, arguments: Any, keywords: Any) -> Any:
        name, first = function.__name__, arguments[0] if arguments else 0
        if name in ("abs", "absolute") and (isinstance(first, float | int) or not np.iscomplexobj(first)):
            return function(*arguments, **keywords)
        # For a float32, `math` and `float` give a float64 in CPython, and a float32 when compiled.
        eps = max((_format(x.dtype).eps for x in arguments if isinstance(x, np.floating)), default=0.0)
        if function is builtins.float and (eps < _format(np.float32).eps or _format(np.float32).is_short(first)):
            return function(*arguments)
        if self._noise.fastmath:
            # It may merge this function with its neighbours, as in exp(a) * exp(b).
            arguments = [self._operand(x) for x in arguments]
        result = function(*arguments, **keywords)
        if not is_float(result):
            return result
        is_basic = name in ("sqrt", "square") and not self._noise.fastmath

        def is_exact(own: _Format, x: Any, operand: Any) -> Any:
            return (x == 0) | (own.is_short(x) & ((operand == 0) | (is_basic & own.is_short(operand))))

        if type(result) in _SCALARS and type(first) in _SCALARS:
            own, plain = _SCALARS[type(result)]
            return self._moved_scalar(result, abs(plain(result)), is_exact(own, plain(result), complex(first)), eps)
        return self._updated(
            result, lambda x, a: self._moved(x, abs(x), is_exact(_format(x.dtype), x, a), eps), np.asarray(first)
        )

    def _sum(self, function: Function, arguments: Any, keywords: Any, factors: int | None) -> Any:
        """A sum, whose terms are products of the first `factors` arguments, or of all that are arrays."""
        if function is builtins.sum:
            return functools.reduce(
                functools.partial(self.binary, operator.add), *arguments[:1], *arguments[1:] or (0,)
            )
        result = function(*arguments, **keywords)
        if not is_float(result) or not np.size(result):
            return result
        if factors is None and function.__name__ == "tensordot":
            factors = 2
        arrays = {n: np.asarray(x) for n, x in enumerate(arguments[:factors]) if not isinstance(x, str)}
        sizes = [_magnitudes(arrays[n]) if n in arrays else x for n, x in enumerate(arguments)]
        total = function(*sizes, **{key: value for key, value in keywords.items() if key != "dtype"})
        count = _terms(function.__name__, list(arrays.values()), np.size(result))
        own, growth = _format(np.result_type(result)), self._noise.growth
        # A mean divides, and a compiler may add narrow floats in their own precision.
        divisor = count if function.__name__.endswith("mean") else 1
        exact_below = math.prod(_quantum(x, own) for x in arrays.values()) / own.eps / divisor

        def error(x: Any, total: Any) -> tuple[Any, Any]:
            is_exact = total < exact_below
            size = total * count ** (growth / 2) / 2 + abs(x) * count**growth / 4
            return np.where(is_exact, abs(x), size), (total == 0) | (is_exact & ((divisor == 1) | (x == 0)))

        if type(result) in _SCALARS and cmath.isfinite(total):
            size, is_exact = error(result, abs(total))
            return self._moved_scalar(result, float(size), is_exact)
        is_bounded = np.isfinite(total := np.asarray(total))
        if not is_bounded.all() and _may_cancel(arrays.values()):
            # By their order, terms that overflow add up to anything.
            self.is_exact = False
            anything = np.finfo(total.dtype).max * self._generator.uniform(-1, 1, total.shape).astype(total.dtype) * 2
            result, total = np.where(is_bounded, result, anything)[()], np.where(is_bounded, total, 0)
        return self._updated(result, lambda x, total: self._moved(x, *error(x, abs(total))), total)

    def _range(self, function: Function, arguments: Any, keywords: Any) -> Any:
        result = function(*arguments, **keywords)
        if type(result) is not np.ndarray or not is_float(result) or not result.size:
            return result
        own, size = _format(result.dtype), abs(result).max()
        if function.__name__ == "arange":
            # NumPy's step is the difference of its first two elements.
            size = size + np.arange(result.size) * abs(result[0])
        elif function.__name__ in ("logspace", "geomspace"):
            size = abs(result) * (1 + abs(np.log(abs(result))).max())
        return result if own.is_short(result).all() else self._moved(result, size)

    def _algorithm(self, function: Function, arguments: Any, keywords: Any, is_normwise: bool = False) -> Any:
        """A function of many steps. Taken to be backward stable, it is run on perturbed operands."""
        is_rounding = function.__name__ in _ROUNDINGS
        if is_rounding and len(arguments) + len(keywords) == 1:
            return function(*arguments, **keywords)
        count = len(arguments) if is_normwise else _CANCELLING.get(function.__name__, 0)
        if any(map(_has_integers, arguments[:count])) and _is_inexact(function(*arguments, **keywords)):
            arguments = [x.astype(float) if n < count and _has_integers(x) else x for n, x in enumerate(arguments)]
        result = function(*(self._operand(x, n < count) for n, x in enumerate(arguments)), **keywords)
        longest = max((x.size for x in arguments if isinstance(x, np.ndarray)), default=1)

        def moved(part: Any) -> Any:
            if not is_float(part) or not np.size(part):
                return part
            scale = max(1, longest / np.size(part)) ** self._noise.growth
            if not is_normwise:
                return self._updated(part, lambda x: self._moved(x, abs(x) * max(1, scale / 4), x == 0))
            largest = np.max(abs(part))
            keeps_zeros = "linalg" in function.__module__
            return self._updated(part, lambda x: self._moved(x, largest, keeps_zeros & (x == 0)))

        if not isinstance(result, tuple):
            return moved(result)
        return getattr(type(result), "_make", tuple)(map(moved, result))

    def _operand(self, value: Any, even_short: bool = False) -> Any:
        """Returns a perturbed copy of a float operand."""
        if not is_float(value):
            return value
        own = _format(np.result_type(value))
        if type(value) in _SCALARS:
            return self._moved_scalar(value, float(abs(value)), own.is_short(value))
        copy = value.copy() if isinstance(value, np.ndarray) else value
        return self._updated(copy, lambda x: self._moved(x, abs(x), x == 0 if even_short else own.is_short(x)))


def _has_integers(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "iu"


def _is_inexact(result: Any) -> bool:
    return all(map(is_float, result if isinstance(result, tuple) else [result]))


def _magnitudes(array: np.ndarray) -> np.ndarray:
    return abs(array if is_float(array) else array.astype(np.float64))


def _may_cancel(arrays: Collection[np.ndarray]) -> bool:
    return all(np.isfinite(x).all() for x in arrays) and any(np.real(x).min() < 0 for x in arrays)


def _terms(name: str, arrays: list[np.ndarray], results: int) -> float:
    """Returns about how many terms each element of a sum has."""
    if name in ("dot", "matmul", "inner", "vecdot", "matvec") and arrays[0].ndim:
        return max(1, arrays[0].shape[-1])
    if name in ("convolve", "correlate"):
        return max(1, min(x.size for x in arrays))
    longest = max(x.size for x in arrays)
    return max(1, longest if "cumsum" in name or len(arrays) > 1 else longest / results)


def _quantum(array: np.ndarray, own: _Format) -> float:
    """Returns the largest power of two, up to 1, of which all elements are multiples, or 0 if they are not short."""
    if not is_float(array):
        return 1.0
    quantum, finest = 1.0, own.grid**-2
    chunks: Any = np.nditer(array, ["external_loop", "buffered", "zerosize_ok"])
    for chunk in chunks:
        if not _are_multiples(chunk, finest):
            return 0.0
        while quantum > finest and not _are_multiples(chunk, quantum):
            quantum /= 2
    return quantum


def _are_multiples(array: np.ndarray, quantum: float) -> bool:
    scaled = array / quantum
    return bool((scaled == np.rint(scaled)).all())
