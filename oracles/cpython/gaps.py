"""Operations on which a compiler may promise nothing, though our language gives them a result."""

from __future__ import annotations

import cmath
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from ..dtypes import FLOAT32, SMALLEST_NORMAL
from ..tree import SHIFTS
from . import arithmetic
from .operations import Compute, Number, Operation, computation
from .runtime import Unpromised


@dataclass(frozen=True)
class Gap:
    """Where a compiler promises nothing. `holds(op, *operands)` is asked before each operation it `applies` to."""

    reason: str
    applies: Callable[[Operation], bool]
    holds: Callable[..., bool]
    only_if_folded: bool = False  # It is not asked where an operand is an input of the kernel.
    inexact: bool = False  # The compiler's result may differ in its last bits, on ordinary operands too.


def guarded(op: Operation, gaps: Sequence[Gap], compute: Compute) -> Compute:
    def run(*operands: Number) -> Number:
        for gap in gaps:
            if gap.holds(op, *operands):
                raise Unpromised(gap.reason)
        return compute(*operands)

    return run


_BITS = 64
_EXACTLY: dict[str, Compute] = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "neg": operator.neg, "abs": abs},
    # A processor's remainder traps where its quotient does.
    **dict.fromkeys(("//", "%"), arithmetic.floor_divide),
    "<<": lambda value, count: value << min(max(count, 0), _BITS),
    "**": lambda base, exponent: base ** min(max(exponent, 0), _BITS),
}
_DIVISIONS = ("/", "//", "%")
_TO_WHOLE = {"cast": math.trunc, "trunc": math.trunc, "round": round, "floor": math.floor, "ceil": math.ceil}


def overflows(op: Operation, *operands: int) -> bool:
    return not op.result.min <= _EXACTLY[op.name](*operands) <= op.result.max


def may_overflow(op: Operation) -> bool:
    return op.name in _EXACTLY and op.result.is_integer


def _out_of_range(op: Operation, value: float) -> bool:
    return not (math.isfinite(value) and op.result.min <= _TO_WHOLE[op.name](value) <= op.result.max)


def _values(op: Operation, operands: Sequence[Number]) -> list[Number]:
    """The operands, and the result unless only a math library knows it."""
    if op.is_inexact:
        return list(operands)
    names = vars(arithmetic) | {"isfinite": math.isfinite, "isinf": math.isinf, "isnan": math.isnan}
    return [*operands, computation(op, names)(*operands)]


def _has_subnormal(op: Operation, *operands: Number) -> bool:
    pairs = zip((*op.operands, op.result), _values(op, operands), strict=False)
    parts = [(dtype.part, part) for dtype, value in pairs if dtype.level > 1 for part in (value.real, value.imag)]
    return any(0 < abs(part) < SMALLEST_NORMAL[dtype] for dtype, part in parts)


def _has_non_finite(op: Operation, *operands: Number) -> bool:
    return not all(map(cmath.isfinite, _values(op, operands)))


def _has_zero_part(op: Operation, *operands: Number) -> bool:
    result = _values(op, operands)[-1]
    return not (result.real and result.imag)


def _depends_on_rounding(op: Operation, x: complex, y: complex) -> bool:
    """Whether a complex product differs if rounded only once, as gcc folds constants even under -frounding-math."""
    if _has_non_finite(op, x, y):
        return False
    a, b, c, d = map(Fraction, (x.real, x.imag, y.real, y.imag))
    try:
        exact = complex(a * c - b * d, a * d + b * c)
    except OverflowError:
        return True
    rounded = arithmetic.round32 if op.result.part is FLOAT32 else arithmetic.round64
    return arithmetic.round_parts(exact, rounded) != _values(op, (x, y))[-1]


def _is_on_floats(op: Operation) -> bool:
    return op.name != "store" and any(dtype.level > 1 for dtype in (*op.operands, op.result))


def _is_complex_arithmetic(op: Operation) -> bool:
    return op.result.is_complex and op.name in ("+", "-", "*", "/", "**")


def always(*_: object) -> bool:
    return True


SIGNED_OVERFLOW = Gap("a signed integer overflows", lambda op: may_overflow(op) and op.result.is_signed, overflows)
UNSIGNED_OVERFLOW = Gap(
    "an unsigned integer overflows", lambda op: may_overflow(op) and op.result.is_unsigned, overflows
)
ZERO_DIVISOR = Gap(
    "an integer is divided by zero",
    lambda op: op.name in _DIVISIONS and op.result.is_integer,
    lambda _, dividend, divisor: not divisor,
)
FLOAT_ZERO_DIVISOR = Gap(
    "a float is divided by zero",
    lambda op: op.name in _DIVISIONS and op.result.level > 1,
    lambda _, dividend, divisor: not divisor,
)
WIDE_SHIFT = Gap(
    "a shift's count is negative, or not below the width",
    lambda op: op.name in SHIFTS,
    lambda op, value, count: not 0 <= count < op.result.bits,
)
NEGATIVE_EXPONENT = Gap(
    "an integer has a negative exponent",
    lambda op: op.name == "**" and op.result.is_integer,
    lambda _, base, exponent: exponent < 0,
)
FLOAT_OUT_OF_RANGE = Gap(
    "a float is converted to an integer type that cannot hold it",
    lambda op: op.name in _TO_WHOLE and op.operands[0].is_float and op.result.is_integer,
    _out_of_range,
)
INTEGER_OUT_OF_RANGE = Gap(
    "an integer is converted to a type that cannot hold it",
    lambda op: op.name == "cast" and op.operands[0].is_integer and op.result.is_integer,
    _out_of_range,
)
SIGN_OF_NAN = Gap("the sign of a NaN is read", lambda op: op.name == "copysign", lambda _, value, sign: sign != sign)
COMPLEX_ALGORITHM = Gap(
    "complex division, power or abs, whose algorithm is open",
    lambda op: op.name in ("/", "**", "abs") and op.operands[0].is_complex,
    always,
    inexact=True,
)
COMPLEX_NOT_FINITE = Gap("complex arithmetic on an infinity or NaN", _is_complex_arithmetic, _has_non_finite)
COMPLEX_ZERO = Gap("complex arithmetic gives a zero part, whose sign is open", _is_complex_arithmetic, _has_zero_part)
COMPLEX_ROUNDING = Gap(
    "a complex product differs if the C compiler folds it",
    lambda op: op.name == "*" and op.result.is_complex,
    _depends_on_rounding,
    only_if_folded=True,
    inexact=True,
)
INEXACT_FUNCTION = Gap("a math function whose last bits are open", lambda op: op.is_inexact, always, inexact=True)
SUBNORMAL = Gap("an operation on a subnormal", _is_on_floats, _has_subnormal)
NOT_FINITE = Gap("an operation on an infinity or NaN", _is_on_floats, _has_non_finite)
