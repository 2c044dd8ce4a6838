"""The meaning of each pure IR operation, on bits."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ...compiler.ir.types import F32, F64, Type
from .machine import Fault, MathFunctions, NotUnderstood

_NUMPY_FLOATS = {F32: np.float32, F64: np.float64}
_FORMATS = {F32: struct.Struct("<f"), F64: struct.Struct("<d")}

_COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv, "neg": operator.neg},
    **{"floordiv": np.floor_divide, "mod": np.remainder, "fmod": np.fmod, "sqrt": np.sqrt, "abs": np.abs},
    **{"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "rint": np.rint},
    "copysign": lambda value, source: np.abs(value) if np.isnan(source) else np.copysign(value, source),
}
_ON_INTEGERS: dict[str, Callable[[int, int], int]] = {
    **{"add": operator.add, "sub": operator.sub, "mul": operator.mul},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "pow": lambda a, b: pow(a, abs(b), 1 << 64) if b >= 0 or abs(a) == 1 else 0,
}


def number(type_: Type, bits: int) -> Any:
    """Returns the value of these bits: an int, or a NumPy float of the type's width."""
    if type_.is_float:
        return _NUMPY_FLOATS[type_](_FORMATS[type_].unpack(bits.to_bytes(type_.size, "little"))[0])
    return bits - (1 << type_.bits) if bits > type_.max else bits


def bits_of(type_: Type, value: Any) -> int:
    """Returns the bits of `value` as a `type_`, wrapping an integer and rounding a float."""
    if type_.is_float:
        return int.from_bytes(_NUMPY_FLOATS[type_](value).tobytes(), "little")
    return int(value) % (1 << type_.bits)


def extend(narrow: Type, wide: Type, bits: int) -> int:
    return bits if narrow is wide else bits_of(wide, number(narrow, bits % (1 << narrow.bits)))


def compute(name: str, types: Sequence[Type], result: Type, args: Sequence[int]) -> int:
    """Returns the bits of a pure operation, or raises Fault if it is undefined. NumPy's warnings must be off."""
    if name in ("bitcast", "opaque"):
        return args[0]
    if name == "select":
        return args[1] if args[0] else args[2]
    values = list(map(number, types, args))
    if name in _COMPARISONS:
        return int(_COMPARISONS[name](*values))
    if name in ("cast", "convert"):
        return _convert(values[0], types[0], result, saturate=name == "cast")
    if name == "to_half":
        return int(np.float16(values[0]).view(np.uint16))
    if name == "from_half":
        return bits_of(F32, np.uint16(values[0]).view(np.float16))
    if result.is_float and name in _ON_FLOATS:
        return bits_of(result, _ON_FLOATS[name](*values))
    return bits_of(result, _on_integers(name, result, *values))


def call_math(math_mode: MathFunctions, name: str, type_: Type, args: Sequence[int]) -> int:
    """Returns the bits of a math function's result: libm's, or that of the portable function of that name."""
    exact = name.removesuffix("f") if type_ is F32 else name
    if exact in ("sqrt", "floor", "ceil", "fmod"):
        return compute(exact, [type_] * len(args), type_, args)
    return bits_of(type_, math_mode[name](*(float(number(type_, bits)) for bits in args)))


def _on_integers(name: str, type_: Type, a: int, b: int = 0) -> int:
    match name:
        case "offset":
            return a + b
        case "distance":
            return a - b
        case "rem":
            if b == 0:
                raise Fault(f"it divides {a} by 0")
            return a % b
        case "quot":
            if b == 0 or (b == -1 and a == type_.min):
                raise Fault(f"it divides {a} by {b}")
            return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        case "shl" | "shr" if not 0 <= b < type_.bits:
            raise Fault(f"it shifts an {type_} by {b}")
        case "shl" | "lshift":
            return a << b if 0 <= b < type_.bits else 0
        case "shr" | "rshift":
            return a >> (b if 0 <= b < type_.bits else type_.bits)
    if name not in _ON_INTEGERS:
        raise NotUnderstood(f"{name} on {type_}")
    return _ON_INTEGERS[name](a, b)


def _convert(value: Any, source: Type, result: Type, saturate: bool) -> int:
    if result.is_float:
        # NumPy rounds a 64-bit integer once, where going through a Python float would round twice.
        exact = value if source.is_float else np.int64(value) if value < 0 else np.uint64(value)
        return bits_of(result, exact.astype(_NUMPY_FLOATS[result]))
    if not source.is_float:
        return bits_of(result, value)
    whole = math.trunc(float(value)) if math.isfinite(value) else float(value)
    if result.min <= whole <= result.max:
        return bits_of(result, whole)
    if not saturate:
        raise Fault(f"it converts {value} to {result}, which cannot hold it")
    return 0 if math.isnan(whole) else bits_of(result, result.min if whole < 0 else result.max)
