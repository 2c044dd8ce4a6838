"""Constants, as they are written in a kernel."""

from __future__ import annotations

import math

from ...oracles.dtypes import FLOAT64, INT64, UINT64, DType
from ...oracles.tree import Binary, Cast, Expr, Literal, MakeComplex
from ..edges import Number, critical_values, edge_values
from .scope import Scope

_ORDINARY_INTEGERS = (1, 2, 3, 5, 7, 10, -1, -2, -3, -7, 4, 6, 9, 100, 31, 255, 1000, 641, 86400, 1000003)
_ORDINARY_FLOATS = (1.0, 2.0, 0.5, 3.0, 0.1, -1.0, -2.5, 1.5, 10.0, 0.25, 1 / 3, -0.7, 7.0, 1e-3, 100.0, 1e10)


def literal(value: Number, dtype: DType) -> Expr:
    """The value as a constant expression of exactly this type."""
    if dtype.is_bool:
        return Literal(bool(value))
    if dtype.is_integer:
        value = dtype.wrap(int(value))
        return Literal(value) if dtype is INT64 or value > INT64.max else Cast(dtype, Literal(value))
    return Literal(float(value)) if dtype is FLOAT64 else Cast(dtype, Literal(float(value)))


def recorded_literal(scope: Scope, value: Number, dtype: DType) -> Expr:
    """A literal whose value is recorded, so that the inputs will take it too."""
    scope.program.numbers.append(value)
    return literal(value, dtype)


def some_number(scope: Scope, dtype: DType) -> Number:
    choices = scope.choices
    if dtype.is_bool:
        return choices.below(2)
    roll = choices.fraction()
    if roll < 0.65:
        return choices.pick(_ORDINARY_FLOATS if dtype.is_float else _ORDINARY_INTEGERS)
    if roll < 0.75:
        return 2.0 ** choices.between(-8, 8) if dtype.is_float else 1 << choices.below(dtype.bits)
    if roll < 0.85:
        bits = choices.below(2**32) << 32 | choices.below(2**32)
        return (bits / 2**64 - 0.4) * 20 if dtype.is_float else dtype.wrap(bits)
    return choices.pick(edge_values(dtype) if roll < 0.96 else critical_values(dtype))


def identity_like(scope: Scope, dtype: DType) -> Number:
    """A constant for which an optimizer has a rewrite rule, such as 0, 1 or -1."""
    choices = scope.choices
    if choices.chance(0.2):
        return choices.pick(critical_values(dtype.part))
    return choices.pick((0.0, 0.0, 0.0, 0.0, 0.0, 1.0, -0.0, -1.0, 2.0, 0.5) if dtype.level > 1 else (0, 1, -1, 2, 4))


def constant(scope: Scope, dtype: DType) -> Expr:
    if not dtype.is_complex:
        return recorded_literal(scope, some_number(scope, dtype), dtype)
    real, imag = some_number(scope, dtype.part), some_number(scope, dtype.part)
    if dtype.part is FLOAT64 and math.isfinite(imag) and scope.choices.chance(0.5):
        return Binary("+", Literal(real), Literal(complex(0, abs(imag))))
    return MakeComplex(dtype, Literal(real), Literal(imag))


def constant_operand(scope: Scope, value: Number, dtype: DType) -> Expr:
    """A constant operand that will not widen a value of this type. At times it has no cast, as people write it."""
    if (dtype is UINT64 or dtype.level > 1) and scope.choices.chance(0.25) and value in range(1, 100):
        scope.program.numbers.append(value)
        return Literal(int(value))
    return recorded_literal(scope, value, dtype)
