"""Subgroup operations. They are right at any subgroup size, and in a last subgroup that is partial."""

from __future__ import annotations

from ....oracles import tree as t
from ....oracles.dtypes import BOOL, FLOAT16, INT64, INTEGERS, UINT64, DType
from ....oracles.gpunames import FOLDS, SHUFFLES, VOTES
from ...features import vocabulary as feat
from ..expressions import convert, integer, remainder
from ..operations import operators
from ..scope import Scope
from ..statements import declare, observe
from .accesses import divergent_test, varying
from .claims import Group
from .positions import subgroup_number

_LANE, _SIZE = t.GpuCall("subgroup_lane"), t.GpuCall("subgroup_size")


def subgroup_operations(scope: Scope, group: Group) -> list[t.Stmt]:
    """A few operations, each to a variable or an output. One may be the operand of the next."""
    choices, made = scope.choices, []
    for _ in range(choices.between(1, 3)):
        dtype = scope.some_type() if choices.chance(0.6) else choices.pick(scope.policy.partners)
        if not (found := _operation(scope, group, varying(scope, group, dtype), dtype)):
            continue
        value, dtype = (_operation(scope, group, *found) if choices.chance(0.15) else None) or found
        if choices.chance(0.2):
            value = t.Binary(operators(scope, dtype)[0], varying(scope, group, dtype), value)
        made.append(observe(scope, value, dtype) if choices.chance(0.5) else declare(scope, dtype, value)[1])
    return made


def _operation(scope: Scope, group: Group, value: t.Expr, dtype: DType) -> tuple[t.Expr, DType] | None:
    choices = scope.choices
    may_fold = not (dtype.is_complex or dtype is FLOAT16)
    name = choices.pick(choices.pick((SHUFFLES, VOTES, *(tuple(FOLDS),) * 3 * may_fold)))
    if name in VOTES and choices.chance(0.75):
        value, dtype = divergent_test(scope, group), BOOL
    if not scope.allows(feat.subgroup(name, dtype)):
        return None
    scope.spend(3)
    if name in VOTES:
        return t.GpuCall(name, (value,)), UINT64 if name == "subgroup_ballot" else BOOL
    if name in SHUFFLES:
        return t.GpuCall(name, (value, _some_lane(scope, group, is_uniform=name == "subgroup_broadcast"))), dtype
    return t.GpuCall(name, (value,)), INT64 if dtype.is_bool and FOLDS[name][1] in ("sum", "product") else dtype


def _some_lane(scope: Scope, group: Group, is_uniform: bool) -> t.Expr:
    choices = scope.choices
    lanes: t.Expr = t.Builtin("min", (_SIZE, t.Binary("-", group.size, t.Binary("-", group.linear, _LANE))))
    if choices.chance(0.2) and scope.allows(feat.subgroup("subgroup_sum", INT64)):
        lanes = t.GpuCall("subgroup_sum", (t.Literal(1),))
    step = t.Literal(choices.between(1, 5))
    if choices.chance(0.15):
        return t.Literal(0)
    if is_uniform:
        wanted = choices.pick((t.Literal(-1), choices.pick(group.uniforms).node, subgroup_number(group), step))
    else:
        wanted = t.Binary(choices.pick("+-^"), _LANE, step if choices.chance(0.6) else integer(scope))
    lane, dtype = remainder(scope, wanted, lanes), choices.pick(INTEGERS)
    return convert(lane, INT64, dtype) if choices.chance(0.2) and dtype in scope.policy.partners else lane


def subgroup_uniform(scope: Scope, group: Group) -> t.Expr:
    """An Int64 that is the same within each subgroup, and may differ between them."""
    name = scope.choices.pick(("subgroup_sum", "subgroup_max", "subgroup_broadcast", ""))
    if not (name and scope.allows(feat.subgroup(name, INT64))):
        return subgroup_number(group)
    return t.GpuCall(name, (varying(scope, group, INT64), *([t.Literal(0)] if name in SHUFFLES else [])))
