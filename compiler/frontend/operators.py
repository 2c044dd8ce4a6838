"""The operators, on values that are already lowered."""

import ast

from ..ir import dtypes
from ..ir.builder import Builder
from ..ir.dtypes import Dtype, Order
from ..ir.types import I64, U64, Operand, zero
from . import complex_math
from .conversions import cast, cast_operand, float_result
from .refusal import Refusal
from .values import Scalar, promote, scalar

# The IR operation and the spelling of each.
_BINARY: dict[type, tuple[str, str]] = {
    ast.Add: ("add", "+"),
    ast.Sub: ("sub", "-"),
    ast.Mult: ("mul", "*"),
    ast.Div: ("div", "/"),
    ast.FloorDiv: ("floordiv", "//"),
    ast.Mod: ("mod", "%"),
    ast.Pow: ("pow", "**"),
    ast.LShift: ("lshift", "<<"),
    ast.RShift: ("rshift", ">>"),
    ast.BitAnd: ("and", "&"),
    ast.BitOr: ("or", "|"),
    ast.BitXor: ("xor", "^"),
}
# The IR comparison, and whether its operands are swapped.
_COMPARISONS: dict[type, tuple[str, bool]] = {
    ast.Eq: ("eq", False),
    ast.NotEq: ("ne", False),
    ast.Lt: ("lt", False),
    ast.LtE: ("le", False),
    ast.Gt: ("lt", True),
    ast.GtE: ("le", True),
}
_COMPLEX = {
    "add": complex_math.add,
    "sub": complex_math.subtract,
    "mul": complex_math.multiply,
    "div": complex_math.divide,
}
_BITWISE = ("and", "or", "xor")
_SHIFTS = ("lshift", "rshift")


def arithmetic_type(dtype: Dtype) -> Dtype:
    return dtypes.INT64 if dtype is dtypes.BOOL else dtype


def binary(builder: Builder, operator: ast.operator, left: Scalar, right: Scalar) -> Scalar:
    if type(operator) not in _BINARY:
        raise Refusal("PP900", "`@` is not supported by postc")
    name, spelling = _BINARY[type(operator)]
    order = max(left.dtype.order, right.dtype.order)
    if order > Order.INTEGER and name in (*_BITWISE, *_SHIFTS):
        raise Refusal("PP100", f"`{spelling}` takes integers, not {left.dtype} and {right.dtype}")
    if order is Order.COMPLEX:
        return _complex_binary(builder, name, spelling, left, right)
    if name in _SHIFTS:
        value, count = (cast(builder, side, arithmetic_type(side.dtype)) for side in (left, right))
        return scalar(value.dtype, builder.binary(name, value.operand, count.operand))
    if name == "div" and order < Order.FLOAT:
        dtype = dtypes.FLOAT64
    else:
        dtype = promote((left, right)) if name in _BITWISE else arithmetic_type(promote((left, right)))
    result = builder.binary(name, cast(builder, left, dtype).operand, cast(builder, right, dtype).operand)
    return float_result(builder, result, dtype) if dtype is dtypes.FLOAT16 else scalar(dtype, result)


def _complex_binary(builder: Builder, name: str, spelling: str, left: Scalar, right: Scalar) -> Scalar:
    if name == "pow":
        if right.dtype.order > Order.INTEGER:
            raise Refusal("PP100", f"complex `**` takes an integer exponent, not {right.dtype}")
        return Scalar(left.dtype, tuple(complex_math.power(builder, left.parts, right.operand)))
    if name not in _COMPLEX:
        raise Refusal("PP100", f"`{spelling}` does not take complex numbers")
    dtype = promote((left, right))
    pair = _COMPLEX[name](builder, cast(builder, left, dtype).parts, cast(builder, right, dtype).parts)
    return Scalar(dtype, tuple(pair))


def unary(builder: Builder, operator: ast.unaryop, value: Scalar) -> Scalar:
    """Lower a unary `-`, `+` or `~`."""
    value = cast(builder, value, arithmetic_type(value.dtype))
    if isinstance(operator, ast.UAdd):
        return value
    if isinstance(operator, ast.Invert):
        if value.dtype.order is not Order.INTEGER:
            raise Refusal("PP100", f"`~` takes an integer, not {value.dtype}")
        return scalar(value.dtype, builder.binary("xor", value.operand, -1))
    if value.dtype.order is Order.INTEGER:
        return scalar(value.dtype, builder.binary("sub", zero(value.dtype.type), value.operand))
    return Scalar(value.dtype, tuple(builder.unary("neg", part) for part in value.parts))


def compare(builder: Builder, operator: ast.cmpop, left: Scalar, right: Scalar) -> Operand:
    name, swapped = _COMPARISONS[type(operator)]
    if swapped:
        left, right = right, left
    if _needs_65_bits(left, right) or _needs_65_bits(right, left):
        return _compare_across_signs(builder, name, left.operand, right.operand)
    dtype = promote((left, right))
    if name in ("lt", "le"):
        if dtype.order is Order.COMPLEX:
            raise Refusal("PP100", "complex numbers have no order")
        dtype = arithmetic_type(dtype)
    pairs = zip(cast(builder, left, dtype).parts, cast(builder, right, dtype).parts, strict=True)
    tests = [builder.binary(name, a, b) for a, b in pairs]
    return tests[0] if len(tests) == 1 else builder.binary("and" if name == "eq" else "or", *tests)


def _needs_65_bits(unsigned: Scalar, signed: Scalar) -> bool:
    return unsigned.dtype is dtypes.UINT64 and signed.dtype in dtypes.SIGNED and not signed.is_natural_literal


def _compare_across_signs(builder: Builder, name: str, left: Operand, right: Operand) -> Operand:
    """Compare a signed and an unsigned integer: a negative one decides, and otherwise both fit UInt64."""
    signed = cast_operand(builder, left if left.type.signed else right, I64)
    as_unsigned = builder.binary(name, cast_operand(builder, left, U64), cast_operand(builder, right, U64))
    if name == "ne" or (name != "eq" and left.type.signed):
        return builder.binary("or", builder.binary("lt", signed, 0), as_unsigned)
    return builder.binary("and", builder.binary("le", zero(I64), signed), as_unsigned)
