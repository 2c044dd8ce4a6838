"""Expressions of an invocation's place in the grid, permutations of a group, and values that a group agrees on."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from ....oracles import tree as t
from ....oracles.dtypes import INT64
from ....oracles.gpunames import POSITIONS
from ...features import vocabulary as feat
from ..expressions import convert, expression, index, new_array_input, remainder, subscript
from ..scope import Dim, FunctionDraft, Scalar, Scope
from .claims import Group, Pool, Readable

_ONE = t.Literal(1)


def position(name: str, axis: int) -> t.Expr:
    return t.GpuCall(name, (t.Literal(axis),))


def product(factors: Sequence[t.Expr]) -> t.Expr:
    return reduce(lambda left, right: t.Binary("*", left, right), factors)


def flattened(indices: Sequence[t.Expr], extents: Sequence[t.Expr]) -> t.Expr:
    """The number of a point in a box, with the first axis varying fastest."""
    if len(indices) == 1:
        return indices[0]
    return t.Binary("+", indices[0], t.Binary("*", extents[0], flattened(indices[1:], extents[1:])))


def numbering(name: str, extent: str, axes: Sequence[int]) -> t.Expr:
    return flattened([position(name, axis) for axis in axes], [position(extent, axis) for axis in axes])


def named(scope: Scope, stem: str, value: t.Expr) -> tuple[Scalar, t.Stmt]:
    """A new Int64 variable that nothing else assigns to."""
    variable = scope.new_scalar(INT64, stem, assignable=False)
    return variable, t.Assign((variable.node,), value)


def open_group(scope: Scope, rank: int, capacity: int, has_subgroups: bool) -> tuple[Group, list[t.Stmt]]:
    """The group as a function first sees it, and the statements that name an invocation's place in it."""
    axes = range(rank)
    linear = numbering("local_id", "local_size", axes)
    own = numbering("local_id", "local_size", axes[::-1]) if scope.choices.chance(0.3) else linear
    me, first = named(scope, "me", own)
    size, second = named(scope, "size", product([position("local_size", axis) for axis in axes]))
    linear = me.node if own == linear else linear
    group = Group(scope.function, rank, capacity, has_subgroups, me.node, linear, size.node)
    group.uniforms.append(size)
    return group, [first, second]


def global_number(scope: Scope, group: Group) -> t.Expr:
    """One of the ways to number all the invocations of a launch from 0."""
    axes = range(group.rank)
    if scope.choices.chance(0.3) or not scope.allows(feat.Gpu.GLOBAL_ID):
        return flattened([group.me, numbering("group_id", "num_groups", axes)], [group.size])
    extents = [t.Binary("*", position("num_groups", axis), position("local_size", axis)) for axis in axes]
    return flattened([position("global_id", axis) for axis in axes], extents)


def some_position(scope: Scope, group: Group, *, uniform: bool = False) -> t.Expr:
    """A call that tells an invocation where it is. Now and then it names an axis that the launch does not have."""
    choices = scope.choices
    names = ["local_size", "group_id", "num_groups"] if uniform else [*POSITIONS]
    if group.has_subgroups:
        names += ["subgroup_size"] if uniform else ["subgroup_size", "subgroup_lane"]
    name = choices.pick([name for name in names if scope.allows(feat.gpu(name))] or ["local_size"])
    axis = choices.below(3 if choices.chance(0.2) else group.rank)
    return position(name, axis) if name in POSITIONS else t.GpuCall(name)


def subgroup_number(group: Group) -> t.Expr:
    return t.Binary("//", group.linear, t.GpuCall("subgroup_size"))


def permuted(scope: Scope, group: Group, depth: int = 2) -> t.Expr:
    """A number below the group's size that differs in each of its invocations, whatever that size is."""
    choices, size = scope.choices, group.size
    form = choices.below(6) if depth else 0
    if form < 2:
        return group.me
    me = permuted(scope, group, depth - 1)
    scope.spend(2)
    if form == 2:
        return t.Binary("-", t.Binary("-", size, _ONE), me)
    if form == 3 and me is group.me and scope.allows(feat.Flow.CONDITIONAL):
        partner = t.Binary("^", me, t.Literal(choices.pick((1, 2, 4, 8, 16, 3, 7))))
        return t.Conditional(t.Compare(("<",), (partner, size)), partner, me)
    shift = t.Literal(choices.pick((1, 1, 2, 7, 8, 9, 33)))
    amount = remainder(scope, choices.pick(group.uniforms).node, size) if form == 5 else shift
    return remainder(scope, t.Binary("+", me, amount), size)


def cell(scope: Scope, pool: Pool, row: t.Expr) -> list[t.Expr]:
    """The indices, into the pool's variable, of some cell of this row."""
    return [*pool.array.row, row, *(index(scope, dim) for dim in pool.array.dims[1:])]


def place(scope: Scope, pool: Pool, indices: Sequence[t.Expr]) -> t.Expr:
    scope.spend()
    return subscript(scope, t.Name(pool.array.name), list(indices))


def uniform_value(scope: Scope, group: Group) -> tuple[t.Expr, list[t.Stmt]]:
    """A new variable that is the same in the whole group. Of many, a compiler cannot prove that."""
    value = _uniform_source(scope, group)
    if scope.choices.chance(0.3):
        value = t.Binary(scope.choices.pick("+-^"), value, scope.choices.pick(group.uniforms).node)
    if scope.choices.chance(0.15):
        value = t.Binary("-", t.Binary("+", value, group.me), group.me)
    variable, statement = named(scope, "u", value)
    group.uniforms.append(variable)
    scope.spend()
    return variable.node, [statement]


def uniform_scope(scope: Scope, group: Group) -> Scope:
    """A scope that sees only the group's uniform variables, so that whatever is written in it is uniform too."""
    closed = Scope(scope.program, FunctionDraft("plain", input_room=0, call_depth=9), scope.trips)
    closed.own_scalars = list(group.uniforms)
    return closed


def _uniform_source(scope: Scope, group: Group) -> t.Expr:
    choices, closed = scope.choices, uniform_scope(scope, group)
    readable = [pool for pool in group.pools if isinstance(pool.claim, Readable)]
    if readable and choices.chance(0.8):
        pool = choices.pick(readable)
        row = remainder(scope, choices.pick(group.uniforms).node, group.extent(pool))
        return convert(place(scope, pool, cell(closed, pool, row)), pool.array.dtype, INT64)
    form = choices.below(5)
    dtype = choices.pick([each for each in scope.policy.types if each.is_integer] or [INT64])
    if form == 0 and not scope.function.call_depth:
        param = scope.new_input(dtype)
        param.assignable = False
        return convert(param.node, dtype, INT64)
    if form < 3 and (table := new_array_input(scope, dtype, (Dim(3, 3, "three"),), needed=True)):
        return convert(t.Index(table.node, (remainder(scope, position("group_id", 0), t.Literal(3)),)), dtype, INT64)
    if form == 3:
        return t.Binary("+", position("group_id", 0), expression(closed, INT64, 2))
    return some_position(scope, group, uniform=True)


def some_test(scope: Scope, value: t.Expr) -> t.Expr:
    """A test of an Int64, which holds for a good share of values and fails for the rest."""
    count = scope.choices.pick((2, 2, 3, 4))
    scope.spend(2)
    left = remainder(scope, value, t.Literal(count))
    return t.Compare((scope.choices.pick(("!=", "!=", "==")),), (left, t.Literal(scope.choices.below(count))))
