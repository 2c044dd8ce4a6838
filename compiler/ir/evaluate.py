"""The value of an operation on constants, for folding. Math functions are never folded."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

from .types import F32, FALSE, TRUE, Const, Type, const, float_bits

_COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "lt": operator.lt, "le": operator.le}


def _integer_power(base: int, exponent: int) -> int:
    if exponent >= 0:
        return pow(base, exponent, 1 << 64)
    return base ** (exponent & 1) if abs(base) == 1 else 0


def _truncating_quotient(a: int, b: int) -> int | None:
    return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _whole(rounding: Callable[[float], int]) -> Callable[[float], float]:
    return lambda x: math.copysign(rounding(x), x) if math.isfinite(x) else x


_SHARED = {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
_ON_INTEGERS: dict[str, Callable[..., Any]] = {
    **_SHARED,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "floordiv": lambda a, b: a // b if b else 0,
    "mod": lambda a, b: a % b if b else 0,
    "quot": _truncating_quotient,
    "pow": _integer_power,
    **dict.fromkeys(["lshift", "shl"], lambda a, count: a << count if 0 <= count < 64 else 0),
    **dict.fromkeys(["rshift", "shr"], lambda a, count: a >> (count if 0 <= count < 64 else 64)),
}
# Rounding these to 64 bits and then to 32 gives the same as rounding them once to 32.
_ON_FLOATS: dict[str, Callable[..., Any]] = {
    **_SHARED,
    "div": lambda a, b: a / b if b else a * math.copysign(math.inf, b),
    "sqrt": lambda x: math.sqrt(x) if x >= 0 else math.nan,
    "neg": operator.neg,
    "abs": abs,
    "floor": _whole(math.floor),
    "ceil": _whole(math.ceil),
    "trunc": _whole(math.trunc),
    "rint": _whole(round),
}


def evaluate(name: str, args: Sequence[Const], result: Type, attr: Any = None) -> Const | None:
    """The result of an operation on constants, or None for one that is not folded."""
    values = [arg.value for arg in args]
    match name:
        case "eq" | "ne" | "lt" | "le":
            return TRUE if _COMPARISONS[name](*values) else FALSE
        case "cast" | "convert":
            return _cast(values[0], result)
        case "bitcast":
            return None if result.is_float and _is_nan(args[0].bits, result) else Const(result, args[0].bits)
        case "narrow":
            return const(result, const(attr, values[0]).value)
        case "to_half":
            return const(result, float_bits("<e", values[0]))
        case "from_half":
            return const(result, struct.unpack("<e", args[0].bits.to_bytes(2, "little"))[0])
    function = (_ON_FLOATS if result.is_float else _ON_INTEGERS).get(name)
    value = function(*values) if function else None
    return None if value is None else const(result, value)


def _is_nan(bits: int, type_: Type) -> bool:
    """Emitters need not keep the payload of a NaN constant, which the runtime library may read back."""
    return math.isnan(Const(type_, bits).value)


def _cast(value: int | float, result: Type) -> Const:
    if isinstance(value, float) and not result.is_float:
        return const(result, 0 if math.isnan(value) else min(max(value, result.min), result.max))
    if isinstance(value, int) and result is F32:
        return const(result, _round_to_odd(value))
    return const(result, value)


def _round_to_odd(value: int) -> int:
    """Cut to 53 bits, with the last one set if anything was lost, so that rounding to Float32 happens only once."""
    excess = max(abs(value).bit_length() - 53, 0)
    kept = abs(value) >> excess
    magnitude = (kept | (kept << excess != abs(value))) << excess
    return magnitude if value >= 0 else -magnitude
