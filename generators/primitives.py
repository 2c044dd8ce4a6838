"""Many single operations on the same two inputs, each with an output of its own.

A backend has hundreds of rules, one for an operation on a type. Nested expressions reach the rare ones seldom, and by
then arithmetic has rubbed away the edge values at which a rule is wrong.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..oracles.dtypes import BOOL, INT64, DType
from ..oracles.mathnames import PREDICATES
from ..oracles.promotion import binary_type, casts, compare_allowed
from ..oracles.tree import COMPARISONS, Binary, Builtin, Cast, Compare, Expr, MathCall, Stmt, Unary
from .choices import Weights
from .features import OPERATION_NAMES, UNARY_NAMES
from .operations import operators
from .scope import Scope
from .statements import shown

# A narrow integer is computed in 32 bits, so it has few rules of its own.
_WIDE_WEIGHT, _FLOAT_WEIGHT = 3, 4


class _Primitive(NamedTuple):
    value: Expr
    dtype: DType
    feature: str


def primitives(scope: Scope) -> list[Stmt]:
    choices, policy = scope.choices, scope.policy
    rare = [dtype for dtype in policy.types[:1] if dtype.is_complex or (dtype.is_float and dtype.size == 2)]
    dtype = choices.weighted(Weights((dtype, _weight(dtype)) for dtype in rare or policy.partners))
    left, right = scope.new_input(dtype).node, scope.new_input(dtype).node
    allowed = [each for each in _primitives(scope, dtype, left, right) if scope.allows(each.feature)]
    chosen = choices.sample(allowed, policy.size - scope.program.operations)
    scope.spend(len(chosen))
    return [shown(scope, each.value, each.dtype) for each in chosen]


def _weight(dtype: DType) -> int:
    return _FLOAT_WEIGHT if dtype.is_float else _WIDE_WEIGHT if dtype.size >= 4 or dtype.is_bool else 1


def _primitives(scope: Scope, dtype: DType, left: Expr, right: Expr) -> Iterator[_Primitive]:
    for op in operators(scope, dtype):
        if result := binary_type(op, dtype, dtype):
            yield _Primitive(Binary(op, left, right), result, f"op:{OPERATION_NAMES[op]}:{dtype}")
    for op in COMPARISONS:
        if compare_allowed(op, dtype, dtype):
            yield _Primitive(Compare((op,), (left, right)), BOOL, f"op:{OPERATION_NAMES[op]}:{dtype}")
    for other in dict.fromkeys(scope.policy.partners):
        if other is not dtype and casts(dtype, other):
            yield _Primitive(Cast(other, scope.choices.pick((left, right))), other, f"cast:{dtype}:{other}")
    for op in () if dtype.is_bool else ("-", "~") if dtype.is_integer else ("-",):
        yield _Primitive(Unary(op, left), dtype, f"op:{UNARY_NAMES[op]}:{dtype}")
    if dtype.is_integer or dtype.is_float:
        for name, args in (("abs", (left,)), ("min", (left, right)), ("max", (left, right))):
            yield _Primitive(Builtin(name, args), dtype, f"op:{name}:{dtype}")
    if dtype.is_float:
        yield from _float_functions(dtype, left, right)


def _float_functions(dtype: DType, left: Expr, right: Expr) -> Iterator[_Primitive]:
    yield _Primitive(Builtin("round", (left,)), INT64, f"math:round:{dtype}")
    yield _Primitive(MathCall("trunc", (right,), "math"), INT64, f"math:trunc:{dtype}")
    yield _Primitive(MathCall("copysign", (left, right), "postpyc.math"), dtype, f"math:copysign:{dtype}")
    for name in ("sqrt", "floor", "ceil", *sorted(PREDICATES)):
        result = BOOL if name in PREDICATES else dtype
        yield _Primitive(MathCall(name, (left,), "postpyc.math"), result, f"math:{name}:{dtype}")
