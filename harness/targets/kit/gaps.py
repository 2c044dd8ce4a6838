"""Where compilers that leave arithmetic to LLVM or to C++ promise nothing."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ....oracles.cpython import gaps
from ....oracles.cpython.gaps import SIGNED_OVERFLOW, Gap, may_overflow
from ....oracles.cpython.operations import Operation
from ....oracles.dtypes import INT64, UINT64
from ....oracles.tree import COMPARISONS


def operands_gap(reason: str, names: str, holds: Callable[..., bool], kinds: str = "biufc") -> Gap:
    """Returns the gap where `holds(*operands)`, in the operators and functions `names`, such as "% min sqrt".

    `kinds` are NumPy's letters for the types of the first operand that it concerns.
    """
    return Gap(
        reason,
        lambda op: op.name in names.split() and op.operands[0].kind in kinds,
        lambda _, *operands: holds(*operands),
    )


def only_in(gap: Gap, names: str) -> Gap:
    """Returns a gap narrowed to some operators and functions, such as "// min"."""
    return replace(gap, applies=lambda op: op.name in names.split() and gap.applies(op))


def signed_overflow(*names: str) -> Gap:
    """Returns the gap of signed overflow at only these types, such as "int64"."""
    return replace(SIGNED_OVERFLOW, applies=lambda op: may_overflow(op) and op.result.numpy_name in names)


def power_above(bits: int) -> Gap:
    return Gap(
        f"an integer power that its type or {bits} bits cannot hold", _is_integer_power, partial(_is_above, bits)
    )


def _is_integer_power(op: Operation) -> bool:
    return op.name == "**" and op.result.is_integer


def _is_above(bits: int, op: Operation, base: int, exponent: int) -> bool:
    if exponent < 0 or abs(base) < 2:
        return False
    power = base ** min(exponent, 65)
    return abs(power) >= 1 << bits or not op.result.min <= power <= op.result.max


def _loses_its_parity(_: Operation, base: int, exponent: int) -> bool:
    return base == -1 and exponent > 1 << 53


def _mixes_signs(op: Operation) -> bool:
    return op.name in COMPARISONS and set(op.operands) == {INT64, UINT64}


def _are_equal_only_as_floats(_: Operation, left: int, right: int) -> bool:
    return left != right and float(left) == float(right)


def _is_float_power(op: Operation) -> bool:
    return op.name in ("**", "pow") and op.result.is_float


def _may_be_rewritten(_: Operation, base: float, exponent: float) -> bool:
    """Whether a power may become products, roots or an exponential, which round differently. A zero base, an
    infinity or a NaN must still give the exact result."""
    if not (math.isfinite(base) and math.isfinite(exponent) and base):
        return False
    return base == 10 or math.frexp(base)[0] == 0.5 or (6 * exponent).is_integer()


def _has_a_minus_sign(*operands: float) -> bool:
    return any(math.copysign(1, operand) < 0 for operand in operands)


def _is_complex_result(_: Operation, base: float, exponent: float) -> bool:
    return -math.inf < base < 0 and math.isfinite(exponent) and not exponent.is_integer()


NEGATIVE_DIVISION = operands_gap("`//` or `%` has a negative operand", "// %", _has_a_minus_sign, "if")
COMPLEX_POWER = Gap("a power that is complex in Python", _is_float_power, _is_complex_result)
ROUNDED_EXPONENT = Gap("an exponent that a float cannot hold", _is_integer_power, _loses_its_parity)
COMPARED_AS_FLOATS = Gap("an Int64 and a UInt64 that are equal as floats", _mixes_signs, _are_equal_only_as_floats)
LEFT_TO_THE_BACKEND = (
    gaps.WIDE_SHIFT,
    gaps.NEGATIVE_EXPONENT,
    gaps.FLOAT_OUT_OF_RANGE,
    gaps.SIGN_OF_NAN,
    gaps.COMPLEX_ALGORITHM,
    gaps.COMPLEX_NOT_FINITE,
    Gap("a power that an optimizer may compute without `pow`", _is_float_power, _may_be_rewritten, inexact=True),
)
