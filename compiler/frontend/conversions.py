"""Casts, implicit conversions and truth, each as explicit operations."""

from ..abi import half_bits
from ..ir import dtypes
from ..ir.builder import Builder
from ..ir.dtypes import Dtype, Order
from ..ir.evaluate import evaluate
from ..ir.types import F32, F64, Const, Operand, Type, zero
from .refusal import Refusal
from .values import Scalar, scalar


def cast_operand(builder: Builder, operand: Operand, type_: Type) -> Operand:
    if operand.type is type_:
        return operand
    folded = evaluate("cast", (operand,), type_) if isinstance(operand, Const) else None
    return folded or builder.op("cast", type_, operand)


def float_result(builder: Builder, operand: Operand, dtype: Dtype) -> Scalar:
    """A number rounded once to the float `dtype`."""
    if dtype is not dtypes.FLOAT16:
        return scalar(dtype, cast_operand(builder, operand, dtype.type))
    # An integer that Float64 rounds is far past Float16's range, so the detour rounds nothing twice.
    return scalar(dtype, builder.op("from_half", F32, half_bits(builder, cast_operand(builder, operand, F64))))


def truth(builder: Builder, value: Scalar) -> Operand:
    if value.dtype is dtypes.BOOL:
        return value.operand
    tests = [builder.binary("ne", part, 0) for part in value.parts]
    return tests[0] if len(tests) == 1 else builder.binary("or", *tests)


def cast(builder: Builder, value: Scalar, dtype: Dtype) -> Scalar:
    if value.dtype is dtype:
        return Scalar(dtype, value.parts)
    if dtype is dtypes.BOOL:
        return scalar(dtype, truth(builder, value))
    if dtype.order is Order.COMPLEX:
        parts = [cast_operand(builder, part, dtype.type) for part in value.parts]
        return Scalar(dtype, (*parts, zero(dtype.type))[:2])
    if value.dtype.order is Order.COMPLEX:
        raise Refusal("PP100", f"{value.dtype} cannot be cast to {dtype}; take `.real`, `.imag` or `abs`")
    if dtype.order is Order.FLOAT:
        return float_result(builder, value.operand, dtype)
    return scalar(dtype, cast_operand(builder, value.operand, dtype.type))


def convert(builder: Builder, value: Scalar, dtype: Dtype) -> Scalar:
    """Convert `value` to `dtype` implicitly, as an assignment, a store, an argument or a return does."""
    if value.dtype.order > dtype.order:
        raise Refusal("PP101", f"{value.dtype} does not convert to {dtype} without a cast")
    return cast(builder, value, dtype)
