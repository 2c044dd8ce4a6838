"""What differs between compilers of NumPy-typed Python, and how numbers and casts are spelt for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ....oracles import tree as t
from ....oracles.cpython.operations import Number
from ....oracles.dtypes import BOOL, COMPLEX64, COMPLEX128, FLOAT64, INT64, DType


@dataclass(frozen=True)
class Idiom:
    # Whether an operator, builtin or function, on operands of this type, yields the type that a kernel means.
    keeps_type: Callable[[str, DType], bool]
    # The functions that `math` lacks in this compiler, with what stands in for each.
    functions: Mapping[str, str]
    # Whether an integer literal may be above the largest Int64.
    unsigned_literals: bool = True
    # Whether a parameter's default may be anything but a bare literal.
    computed_defaults: bool = True
    # Whether it infers a function's type from its body, and so needs a recursion to have a base case there.
    infers_types: bool = True
    # Further names that the written code uses. A kernel's own name gives way.
    reserved: frozenset[str] = frozenset()


def type_name(dtype: DType) -> str:
    return "np.bool_" if dtype is BOOL else f"np.{dtype.numpy_name}"


def call(function: str, *args: t.Expr) -> t.Expr:
    return t.Call(function, args)


def cast(dtype: DType, value: t.Expr) -> t.Expr:
    return call("bool" if dtype is BOOL else type_name(dtype), value)


def number(value: Number, dtype: DType, idiom: Idiom) -> t.Expr:
    """A literal of that type. Python's own four types need no cast."""
    if dtype.is_complex:
        parts = call("complex", _real(value.real), _real(value.imag))
        return cast(dtype, parts) if dtype is COMPLEX64 else parts
    if dtype is BOOL:
        return t.Literal(bool(value))
    if dtype.is_float:
        plain = _real(value.real)
    elif (whole := int(value.real)) > INT64.max and not idiom.unsigned_literals:
        return t.Unary("~", cast(dtype, t.Literal(dtype.max - whole)))
    elif whole == INT64.min and not idiom.unsigned_literals:
        plain = t.Binary("-", t.Literal(whole + 1), t.Literal(1))
    else:
        plain = t.Literal(whole)
    return plain if dtype in (INT64, FLOAT64, COMPLEX128) else cast(dtype, plain)


def _real(value: float) -> t.Expr:
    if math.isfinite(value):
        return t.Literal(float(value))
    return t.Unary("-", t.Name("np.inf")) if value < 0 else t.Name(f"np.{value}")
