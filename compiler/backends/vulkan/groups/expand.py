"""The pass that leaves of the workgroup operations only those that a device has an instruction for.

It runs after `lockstep`, so all the invocations of a group reach each collective together.
"""

from collections.abc import Collection, Sequence
from functools import partial

from .... import limits
from ....ir.builder import Builder
from ....ir.dtypes import UINT32
from ....ir.nodes import Function, Module, Op, Region
from ....ir.rewrite import map_functions, rewrite, with_body
from ....ir.types import I32, I64, PTR, U32, Operand, Value, const
from ....ir.workgroups import Atomic, Barrier, Id, Shared
from ..intrinsics import (
    PRINT_COUNT,
    RECORDS,
    SIZE,
    SUBGROUP_SIZE,
    GroupInDispatch,
    Intrinsic,
    control_word,
    read_small,
    read_word,
    subgroup_lane,
)
from ..layout import FIRST_GROUP, GROUPS
from .atomics import expand_atomic
from .subgroups import expand_subgroup

_EXPANDED = frozenset({"invocation", "atomic", "subgroup", "print"})
_VOTE = Barrier("vote")


def expand_group_operations(module: Module, features: Collection[str]) -> Module:
    def rule(builder: Builder, op: Op) -> Sequence[Operand]:
        match op.name:
            case "invocation":
                return [_id(builder, op.attr)]
            case "atomic":
                return [expand_atomic(builder, op, features)]
            case "subgroup":
                return [expand_subgroup(builder, op, features)]
        _print(builder, op)
        return []

    return map_functions(module, lambda function: _count_votes(rewrite(function, rule, _EXPANDED)))


def _id(builder: Builder, wanted: Id) -> Value:
    axis = wanted.axis
    match wanted.name:
        case "local_id":
            word = _local_id(builder, axis)
        case "local_size":
            word = read_small(builder, SIZE[axis])
        case "group_id":
            first, within = read_word(builder, FIRST_GROUP[axis]), read_word(builder, GroupInDispatch(axis))
            word = builder.binary("and", builder.binary("add", first, within), limits.GROUPS)
        case "num_groups":
            word = builder.binary("and", read_word(builder, GROUPS[axis]), limits.GROUPS)
        case "subgroup_size":
            word = read_small(builder, SUBGROUP_SIZE)
        case "subgroup_lane":
            word = subgroup_lane(builder)
    return builder.op("convert", I64, word)


def _local_id(builder: Builder, axis: int) -> Value:
    """A digit of the linear index. The divisors are constants by the time that the driver compiles."""
    index = read_word(builder, Intrinsic.LOCAL_INDEX)
    for earlier in SIZE[:axis]:
        index = builder.binary("quot", index, read_word(builder, earlier))
    size = read_word(builder, SIZE[axis])
    digit = builder.binary("sub", index, builder.binary("mul", builder.binary("quot", index, size), size))
    return builder.binary("and", digit, 0xFFFF)


def _print(builder: Builder, op: Op) -> None:
    count = control_word(builder, PRINT_COUNT)
    number = builder.op("atomic", U32, count, const(U32, 1), attr=Atomic("add", U32))

    def record() -> None:
        group = _id(builder, Id("group_id", 2))
        for axis in (1, 0):
            scaled = builder.binary("mul", group, _id(builder, Id("num_groups", axis)))
            group = builder.binary("add", scaled, _id(builder, Id("group_id", axis)))
        halves = [builder.op("convert", U32, each) for each in (group, builder.binary("shr", group, 32))]
        words = [*halves, read_word(builder, Intrinsic.LOCAL_INDEX), read_word(builder, op.attr), *op.args]
        size = read_word(builder, Intrinsic.RECORD_WORDS)
        start = control_word(builder, RECORDS, builder.binary("mul", number, size))
        for position, word in enumerate(words):
            builder.store(builder.offset(start, const(I32, 4 * position)), word)

    def keep_from_wrapping() -> None:
        builder.op("atomic", U32, count, const(U32, limits.PRINTED_LINES + 1), attr=Atomic("min", U32))

    builder.if_(builder.binary("lt", number, limits.PRINTED_LINES), record, keep_from_wrapping)


def _count_votes(function: Function) -> Function:
    """Gives a function that votes a shared counter of all the votes in favour so far."""
    if "vote" not in function.operation_names:
        return function
    builder = Builder()
    counter = builder.op("shared", PTR, attr=Shared(UINT32, 1))
    is_first = builder.binary("eq", read_word(builder, Intrinsic.LOCAL_INDEX), 0)
    builder.if_(is_first, partial(builder.store, counter, const(U32, 0)))
    builder.effect("barrier", attr=_VOTE)
    body = rewrite(function, partial(_vote, counter), frozenset({"vote"})).body
    return with_body(function, Region(body.params, (*builder.ops, *body.ops)))


def _vote(counter: Value, builder: Builder, op: Op) -> list[Operand]:
    """The counter changes only between a vote's two barriers, and is read only outside them."""

    def count() -> None:
        builder.op("atomic", U32, counter, const(U32, 1), attr=Atomic("add", U32))

    before = builder.load(U32, counter)
    builder.effect("barrier", attr=_VOTE)
    builder.if_(op.args[0], count)
    builder.effect("barrier", attr=_VOTE)
    return [builder.binary("ne", builder.load(U32, counter), before)]
