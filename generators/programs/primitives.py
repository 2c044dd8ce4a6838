"""Many single operations on the same two inputs, each with an output of its own.

A backend has hundreds of rules, one for an operation on a type. Nested expressions reach the rare ones seldom, and by
then arithmetic has destroyed the edge values at which a rule is wrong.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ...oracles import tree as t
from ...oracles.dtypes import BOOL, FLOAT16, FLOAT32, INT64, DType
from ...oracles.mathnames import PREDICATES
from ...oracles.promotion import binary_type, casts, compare_allowed, promote
from ..choices import Weights
from ..edges import Number, edge_values
from ..features import vocabulary as feat
from .constants import identity_like, recorded_literal, some_number
from .expressions import convert
from .operations import COSTLY_ON_FLOATS
from .scope import Array, Scope
from .statements import observe

# A narrow integer is computed in 32 bits, so it has few rules of its own.
_WIDE_WEIGHT, _FLOAT_WEIGHT = 3, 4
_PAIRS = 4


class _Primitive(NamedTuple):
    value: t.Expr
    dtype: DType
    feature: feat.Feature


class _Operand(NamedTuple):
    node: t.Expr
    dtype: DType


def primitives(scope: Scope) -> list[t.Stmt]:
    """Single operations on two inputs of one type or two, each stored. At times constants stand in, to test folding."""
    choices, policy = scope.choices, scope.policy
    dtype = policy.types[0] if is_rare(policy.types[0]) else _some_partner(scope)
    left, right = _input(scope, dtype), _input(scope, _some_partner(scope) if choices.chance(0.25) else dtype)
    constant_share = choices.pick((0, 0, 0.6))

    def operand(own: _Operand) -> _Operand:
        if own.dtype.is_complex or not choices.chance(constant_share):
            return own
        number = identity_like if choices.chance(0.3) else some_number if choices.chance(0.5) else _edge
        return _Operand(recorded_literal(scope, number(scope, own.dtype), own.dtype), own.dtype)

    pairs = [(operand(left), operand(right)) for _ in range(_PAIRS if constant_share else 1)]
    made = [each for pair in pairs for each in _on_two(*pair)]
    made += _on_one(scope, operand(left), right if right.dtype is dtype else left)
    chosen = choices.sample(
        (each for each in made if scope.allows(each.feature)), policy.size - scope.program.operations
    )
    scope.spend(len(chosen))
    return [_observe_widened(scope, each) for each in chosen]


def is_rare(dtype: DType) -> bool:
    return dtype.is_complex or dtype is FLOAT16


def _some_partner(scope: Scope) -> DType:
    def weight(dtype: DType) -> int:
        return _FLOAT_WEIGHT if dtype.is_float else _WIDE_WEIGHT if dtype.size >= 4 or dtype.is_bool else 1

    return scope.choices.weighted(Weights((dtype, weight(dtype)) for dtype in scope.policy.partners))


def _edge(scope: Scope, dtype: DType) -> Number:
    return scope.choices.below(2) if dtype.is_bool else scope.choices.pick(edge_values(dtype))


def _input(scope: Scope, dtype: DType) -> _Operand:
    """A new input: a scalar, or a one-element array, which is reloaded after each store and may be an output too."""
    if not (scope.choices.chance(0.25) and scope.function.takes_new_arrays and scope.allows(feat.load(dtype))):
        return _Operand(scope.new_input(dtype).node, dtype)
    cell = Array(scope.program.names.new("a"), dtype, (), writable=False)
    scope.function.params.append(cell)
    return _Operand(t.Index(cell.node, (t.Literal(0),)), dtype)


def _observe_widened(scope: Scope, primitive: _Primitive) -> t.Stmt:
    """A store of the result, often widened first: a narrow store would hide a missing wrap or rounding."""
    value, dtype, _ = primitive
    wide = FLOAT32 if dtype is FLOAT16 else INT64 if dtype.is_integer and dtype.size < 4 else dtype
    if scope.choices.chance(0.6) and scope.allows(feat.cast(dtype, wide)):
        return observe(scope, convert(value, dtype, wide), wide)
    return observe(scope, value, dtype)


def _on_two(left: _Operand, right: _Operand) -> Iterator[_Primitive]:
    common = promote(left.dtype, right.dtype)
    for op in (*"+-*/%&|^", "//", "**", *t.SHIFTS):
        result = binary_type(op, left.dtype, right.dtype)
        if result and not (result.is_float and op in COSTLY_ON_FLOATS):
            yield _Primitive(t.Binary(op, left.node, right.node), result, feat.binary(op, result))
    for op in t.COMPARISONS:
        if compare_allowed(op, left.dtype, right.dtype):
            feature = feat.binary(op, common)
            yield _Primitive(t.Compare((op,), (left.node, right.node)), BOOL, feature)
    if common and not common.is_complex:
        for name in ("min", "max"):
            yield _Primitive(t.Builtin(name, (left.node, right.node)), common, feat.op(name, common))


def _on_one(scope: Scope, first: _Operand, second: _Operand) -> Iterator[_Primitive]:
    """Yields casts, unary operators and math functions. The two operands have one type, and take turns."""
    value, dtype = first
    for other in dict.fromkeys(scope.policy.partners):
        if other is not dtype and casts(dtype, other):
            yield _Primitive(t.Cast(other, scope.choices.pick((first, second)).node), other, feat.cast(dtype, other))
    for op in () if dtype.is_bool or isinstance(value, t.Literal) else ("-", "~") if dtype.is_integer else ("-",):
        yield _Primitive(t.Unary(op, value), dtype, feat.op(t.UNARY_NAMES[op], dtype))
    if dtype.is_integer or dtype.is_float:
        yield _Primitive(t.Builtin("abs", (value,)), dtype, feat.op("abs", dtype))
        yield _Primitive(t.Builtin("round", (value,)), INT64, feat.math("round", dtype))
    if dtype.is_float:
        yield from _float_functions(dtype, value, second.node)


def _float_functions(dtype: DType, left: t.Expr, right: t.Expr) -> Iterator[_Primitive]:
    yield _Primitive(t.MathCall("trunc", (right,), "math"), INT64, feat.math("trunc", dtype))
    yield _Primitive(t.MathCall("copysign", (left, right), "postpyc.math"), dtype, feat.math("copysign", dtype))
    for name in ("sqrt", "floor", "ceil", *sorted(PREDICATES)):
        result = BOOL if name in PREDICATES else dtype
        yield _Primitive(t.MathCall(name, (left,), "postpyc.math"), result, feat.math(name, dtype))
