"""The values of expressions while they are lowered, and the promotion table."""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir import dtypes
from ..ir.dtypes import Dtype, Order
from ..ir.types import I64, PTR, Operand, Type, const
from .refusal import Refusal


class Scalar(NamedTuple):
    dtype: Dtype
    parts: tuple[Operand, ...]
    is_natural_literal: bool = False  # an integer literal that is not negative, so UInt64 beside a UInt64

    @property
    def operand(self) -> Operand:
        return self.parts[0]


class View(NamedTuple):
    """An array: the address of its first element, then its extents, then its byte strides."""

    dtype: Dtype
    parts: tuple[Operand, ...]
    sliced_from: Operand | None = None

    @property
    def base(self) -> Operand:
        """Its address before any slicing in this function, which tells whose storage a local array's view is in."""
        return self.sliced_from or self.address

    @property
    def rank(self) -> int:
        return len(self.parts) // 2

    @property
    def address(self) -> Operand:
        return self.parts[0]

    @property
    def shape(self) -> tuple[Operand, ...]:
        return self.parts[1 : 1 + self.rank]

    @property
    def strides(self) -> tuple[Operand, ...]:
        return self.parts[1 + self.rank :]


def part_types(dtype: Dtype, rank: int) -> tuple[Type, ...]:
    """How a scalar (rank 0) or an array is held."""
    return (PTR, *(I64,) * (2 * rank)) if rank else dtype.parts


def from_parts(dtype: Dtype, rank: int, parts: Sequence[Operand]) -> Scalar | View:
    return View(dtype, tuple(parts)) if rank else Scalar(dtype, tuple(parts))


def scalar(dtype: Dtype, operand: Operand) -> Scalar:
    return Scalar(dtype, (operand,))


def integer_literal(number: int) -> Scalar:
    dtype = dtypes.INT64 if number <= I64.max else dtypes.UINT64
    if not I64.min <= number <= dtypes.UINT64.type.max:
        raise Refusal("PP103", "the integer literal fits neither Int64 nor UInt64")
    return Scalar(dtype, (const(dtype.type, number),), number >= 0)


def describe(value: Scalar | View) -> str:
    return f"an array of {value.dtype} with rank {value.rank}" if isinstance(value, View) else value.dtype.name


def promote(operands: Sequence[Scalar]) -> Dtype:
    """The type in which `operands` meet."""
    has_unsigned = any(operand.dtype is dtypes.UINT64 for operand in operands)
    result = dtypes.BOOL
    for operand in operands:
        result = _meet(result, dtypes.UINT64 if has_unsigned and operand.is_natural_literal else operand.dtype)
    return result


def _meet(left: Dtype, right: Dtype) -> Dtype:
    if left is right:
        return left
    low, high = sorted((left, right), key=lambda dtype: (dtype.order, dtype.size))
    if high is dtypes.COMPLEX64 and low is dtypes.FLOAT64:
        return dtypes.COMPLEX128
    if low.order is not Order.INTEGER or high.order is not Order.INTEGER or low.type.signed == high.type.signed:
        return high
    signed, unsigned = (low, high) if low.type.signed else (high, low)
    for candidate in dtypes.SIGNED:
        if candidate.size >= signed.size and candidate.size > unsigned.size:
            return candidate
    raise Refusal("PP102", f"no type holds both {left} and {right}; cast one of them")
