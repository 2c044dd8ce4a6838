"""Casts, builtins and math functions, on arguments that are already lowered."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from ..ir import dtypes
from ..ir.builder import Builder
from ..ir.dtypes import Dtype, Order
from ..ir.types import F64, I64, Operand, zero
from .conversions import cast, cast_operand, convert, float_result
from .operators import arithmetic_type
from .refusal import Refusal
from .symbols import TRANSCENDENTAL
from .values import Scalar, promote, scalar


def call_dtype(builder: Builder, dtype: Dtype, args: Sequence[Scalar]) -> Scalar:
    if len(args) == 2 and dtype.order is Order.COMPLEX:
        part = dtypes.PART_OF_COMPLEX[dtype]
        return Scalar(dtype, tuple(cast(builder, arg, part).operand for arg in args))
    if len(args) != 1:
        raise Refusal("PP108", f"a cast to {dtype} takes one argument, not {len(args)}")
    return cast(builder, args[0], dtype)


def _absolute(builder: Builder, value: Scalar) -> Scalar:
    value = cast(builder, value, arithmetic_type(value.dtype))
    dtype, operand = value.dtype, value.operand
    if dtype.order is Order.COMPLEX:
        return _in_float64("math", "hypot", builder, *(scalar(dtypes.PART_OF_COMPLEX[dtype], p) for p in value.parts))
    if dtype.order is Order.FLOAT:
        return scalar(dtype, builder.unary("abs", operand))
    if not dtype.type.signed:
        return value
    negated = builder.binary("sub", zero(dtype.type), operand)
    return scalar(dtype, builder.select(builder.binary("lt", operand, 0), negated, operand))


def _extreme(is_max: bool, builder: Builder, *args: Scalar) -> Scalar:
    dtype = promote(args)
    best, *others = (cast(builder, arg, dtype).operand for arg in args)
    for other in others:
        if dtype is dtypes.BOOL:
            best = builder.binary("or" if is_max else "and", best, other)
        else:
            wins = builder.binary("lt", best, other) if is_max else builder.binary("lt", other, best)
            best = builder.select(wins, other, best)
    return scalar(dtype, best)


def _round_to_integer(operation: str, builder: Builder, value: Scalar) -> Scalar:
    operand = builder.unary(operation, value.operand) if value.dtype.order is Order.FLOAT else value.operand
    return scalar(dtypes.INT64, cast_operand(builder, operand, I64))


def _float_type(args: Sequence[Scalar]) -> Dtype:
    floats = [arg.dtype for arg in args if arg.dtype.order is Order.FLOAT]
    return max(floats, key=lambda dtype: dtype.size, default=dtypes.FLOAT64)


def _in_float64(operation: str, attr: str | None, builder: Builder, *args: Scalar) -> Scalar:
    result = builder.op(operation, F64, *(cast_operand(builder, arg.operand, F64) for arg in args), attr=attr)
    return float_result(builder, result, _float_type(args))


def _at_own_width(operation: str, builder: Builder, *args: Scalar) -> Scalar:
    """Apply `operation` at the operand's own width, for functions that give the same bits as through Float64."""
    dtype = _float_type(args)
    if dtype is dtypes.FLOAT16 or any(arg.dtype is not dtype for arg in args):
        return _in_float64(operation, None, builder, *args)
    return scalar(dtype, builder.op(operation, dtype.type, *(arg.operand for arg in args)))


def _predicate(test: Callable[[Builder, Operand], Operand], builder: Builder, value: Scalar) -> Scalar:
    return scalar(dtypes.BOOL, test(builder, cast(builder, value, _float_type([value])).operand))


def _against_infinity(comparison: str, builder: Builder, operand: Operand) -> Operand:
    return builder.binary(comparison, builder.unary("abs", operand), math.inf)


def _bitcast(source: Dtype, result: Dtype, builder: Builder, value: Scalar) -> Scalar:
    return scalar(result, builder.op("bitcast", result.type, convert(builder, value, source).operand))


class _Function(NamedTuple):
    arity: int | None  # None: two or more
    lower: Callable[..., Scalar]


_FUNCTIONS = {
    "abs": _Function(1, _absolute),
    "min": _Function(None, partial(_extreme, False)),
    "max": _Function(None, partial(_extreme, True)),
    "round": _Function(1, partial(_round_to_integer, "rint")),
    "math.floor": _Function(1, partial(_round_to_integer, "floor")),
    "math.ceil": _Function(1, partial(_round_to_integer, "ceil")),
    "math.trunc": _Function(1, partial(_round_to_integer, "trunc")),
    "float floor": _Function(1, partial(_at_own_width, "floor")),
    "float ceil": _Function(1, partial(_at_own_width, "ceil")),
    "math.sqrt": _Function(1, partial(_at_own_width, "sqrt")),
    "math.fabs": _Function(1, partial(_at_own_width, "abs")),
    "math.copysign": _Function(2, partial(_at_own_width, "copysign")),
    "math.fmod": _Function(2, partial(_in_float64, "fmod", None)),
    "math.isnan": _Function(1, partial(_predicate, lambda builder, x: builder.binary("ne", x, x))),
    "math.isinf": _Function(1, partial(_predicate, partial(_against_infinity, "eq"))),
    "math.isfinite": _Function(1, partial(_predicate, partial(_against_infinity, "lt"))),
    **{f"math.{name}": _Function(arity, partial(_in_float64, "math", name)) for name, arity in TRANSCENDENTAL.items()},
    "f32_bits": _Function(1, partial(_bitcast, dtypes.FLOAT32, dtypes.UINT32)),
    "f64_bits": _Function(1, partial(_bitcast, dtypes.FLOAT64, dtypes.UINT64)),
    "f32_from_bits": _Function(1, partial(_bitcast, dtypes.UINT32, dtypes.FLOAT32)),
    "f64_from_bits": _Function(1, partial(_bitcast, dtypes.UINT64, dtypes.FLOAT64)),
}
# Calls that Python allows, and we do not compile.
_UNSUPPORTED_ARITIES = {("round", 2), ("math.log", 2), ("math.hypot", 1), ("math.hypot", 3)}


def call_builtin(builder: Builder, name: str, args: Sequence[Scalar]) -> Scalar:
    spoken = name.split()[-1].removeprefix("math.")
    if name not in _FUNCTIONS:
        raise Refusal("PP900", f"calling `{spoken}` here is not supported by postc")
    arity, lower = _FUNCTIONS[name]
    if (name, len(args)) in _UNSUPPORTED_ARITIES:
        raise Refusal("PP900", f"`{spoken}` with {len(args)} arguments is not supported by postc")
    if len(args) != arity and (arity or len(args) < 2):
        expected = {1: "one argument", 2: "two arguments", None: "two or more arguments"}[arity]
        raise Refusal("PP108", f"`{spoken}` takes {expected}, not {len(args)}")
    if name != "abs" and any(arg.dtype.order is Order.COMPLEX for arg in args):
        raise Refusal("PP100", f"`{spoken}` does not take complex numbers")
    return lower(builder, *args)
