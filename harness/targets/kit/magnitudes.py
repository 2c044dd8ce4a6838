"""Bounds the integers that an expression can give, for a compiler whose `range` has only 32 bits."""

from __future__ import annotations

import math
import typing

from ....oracles import promotion
from ....oracles import tree as t
from ....oracles.checker import Instance
from ....oracles.checker.statements import unpack

# The span of a range of such numbers, and the step past its end, fit in 32 bits too.
_SMALL = 1 << 29
_LONGEST_AXIS = 1 << 24


def is_small(expr: t.Expr, instance: Instance) -> bool:
    """Whether an integer expression is certain to lie well within 32 bits, whatever the inputs."""
    return _magnitude(expr, instance, frozenset()) <= _SMALL


def _magnitude(expr: t.Expr, instance: Instance, open_names: frozenset[str]) -> float:
    """An upper bound of its absolute value. `open_names` are the variables whose own bounds are being sought."""

    def of(part: t.Expr) -> float:
        return _magnitude(part, instance, open_names)

    dtype = instance.scalar_type(expr)
    if dtype is None or not promotion.is_whole(dtype):
        return math.inf
    bound = math.inf
    match expr:
        case t.Literal(value):
            bound = abs(value)
        case t.Builtin("len") | t.Extent() | t.Attribute(_, "ndim"):
            bound = _LONGEST_AXIS
        case t.Binary("%", _, right):
            bound = of(right)
        case t.Binary("&", _, t.Literal(int(mask))) if mask >= 0:
            bound = mask
        case t.Binary("//" | ">>", part, _) | t.Builtin("abs", (part,)):
            bound = of(part)
        case t.Conditional(_, then, otherwise):
            bound = max(of(then), of(otherwise))
        case t.Builtin("min" | "max", args):
            bound = max(map(of, args))
        case t.Name(name) if name not in open_names:
            values = _values_of(name, typing.cast(t.Function, instance.function))
            bound = max((_magnitude(each, instance, open_names | {name}) for each in values), default=math.inf)
            # An unsigned variable may have been given a negative number.
            bound = math.inf if dtype.is_unsigned else bound
        # In an unsigned type, a small negative operand or result would be large.
        case t.Binary("+" | "-", left, right) if dtype.is_signed:
            bound = of(left) + of(right)
        case t.Binary("|" | "^", left, right) if dtype.is_signed:
            bound = 2 * max(of(left), of(right))
        case t.Binary("*", left, right) if dtype.is_signed:
            bound = of(left) * of(right)
        case t.Cast(_, part) | t.Unary("-" | "+", part) if dtype.is_signed:
            bound = of(part)
    return min(bound, dtype.max + 1)


def _values_of(name: str, function: t.Function) -> list[t.Expr]:
    """Expressions that bound all that a local is given. None for a parameter, or one that is updated in place."""
    values: list[t.Expr] = []
    for node in t.walk(function):
        match node:
            case t.Param(own) | t.AugAssign(t.Name(own)) | t.ForEach(own) if own == name:
                return []
            case t.ForRange(own, args) if own == name:
                values += args
            case t.Declare(own, _, value) | t.Walrus(own, value) if own == name and value:
                values.append(value)
            case t.Assign(targets, value):
                values += [item for item, places in unpack(targets, value) if t.Name(name) in places]
    return values
