"""Makes each subgroup operation of those that the device has. All that they need in the end is a 32-bit shuffle.

Vulkan adds a subgroup's floats in any order, and its minimum may drop a NaN or either zero. So floats are always
folded lane by lane.
"""

from collections.abc import Collection

from ....ir.builder import Builder
from ....ir.nodes import Op
from ....ir.types import U32, U64, Operand, Type, const, zero
from ....ir.workgroups import Subgroup
from ....lowering.workgroups.subgroups import combine, identity
from ..features import SUBGROUP_ARITHMETIC, SUBGROUP_BALLOT, SUBGROUP_VOTE, WIDE_SUBGROUP_TYPES, lacking_types
from ..intrinsics import INVOCATIONS, SUBGROUP_SIZE, Intrinsic, read_word, subgroup_lane
from .atomics import bits_of, from_bits


def expand_subgroup(builder: Builder, op: Op, features: Collection[str]) -> Operand:
    expander, operation = _Expander(builder, features, op.attr), op.attr
    match operation.kind:
        case "any" | "all":
            return expander.vote(*op.args)
        case "ballot":
            return expander.ballot(*op.args)
        case "shuffle":
            # A driver may take a lane beyond the subgroup for undefined behaviour.
            last = builder.binary("sub", read_word(builder, SUBGROUP_SIZE), 1)
            return expander.shuffle(op.args[0], builder.binary("and", op.args[1], last))
    return expander.fold(operation, *op.args)


class _Expander:
    def __init__(self, builder: Builder, features: Collection[str], operation: Subgroup) -> None:
        self.builder = builder
        self.features = features
        self.operation = operation
        self.has_int64 = U64 not in lacking_types(features)

    def takes(self, type_: Type) -> bool:
        """Whether the device's subgroup instructions take integers of this width."""
        return type_.bits == 32 or (self.has_int64 and WIDE_SUBGROUP_TYPES in self.features)

    def vote(self, condition: Operand) -> Operand:
        builder = self.builder
        if SUBGROUP_VOTE in self.features:
            return builder.op("subgroup", condition.type, condition, attr=self.operation)
        extreme = self.operation._replace(kind="max" if self.operation.kind == "any" else "min")
        return builder.binary("ne", self.fold(extreme, builder.op("convert", U32, condition)), 0)

    def ballot(self, condition: Operand) -> Operand:
        builder = self.builder
        if SUBGROUP_BALLOT in self.features and self.has_int64:
            return builder.op("subgroup", U64, condition, attr=self.operation)
        bit, lane = (builder.op("convert", U64, each) for each in (condition, subgroup_lane(builder)))
        halves = self.split(builder.binary("shl", bit, lane))
        return self.join(U64, *(self.fold(self.operation._replace(kind="sum"), each) for each in halves))

    def shuffle(self, value: Operand, lane: Operand) -> Operand:
        builder, bits = self.builder, bits_of(self.builder, value)
        if self.takes(bits.type):
            moved = builder.op("subgroup", bits.type, bits, lane, attr=self.operation._replace(kind="shuffle", scan=""))
        else:
            moved = self.join(bits.type, *(self.shuffle(each, lane) for each in self.split(bits)))
        return from_bits(builder, moved, value.type)

    def fold(self, operation: Subgroup, value: Operand) -> Operand:
        builder, type_ = self.builder, value.type
        if type_.is_integer and self.takes(type_) and SUBGROUP_ARITHMETIC in self.features:
            return builder.op("subgroup", type_, value, attr=operation)
        size, lane = read_word(builder, SUBGROUP_SIZE), subgroup_lane(builder)
        if operation.scan:
            count = builder.binary("add", lane, int(operation.scan == "inclusive"))
        else:  # The last subgroup may be partial.
            first = builder.binary("sub", read_word(builder, Intrinsic.LOCAL_INDEX), lane)
            count = builder.binary("sub", read_word(builder, INVOCATIONS), first)

        # Every lane takes part in every shuffle, and keeps only what comes from the first `count`.
        def step(source: Operand, total: Operand) -> list[Operand]:
            builder.exit_if(builder.binary("le", size, source), "break", total)
            counts = builder.binary("lt", source, count)
            # What comes from a lane that does not exist is undefined, and a software float would branch on it.
            term = builder.select(counts, self.shuffle(value, source), zero(type_))
            more = combine(builder, operation.kind, total, term)
            return [builder.binary("add", source, 1), builder.select(counts, more, total)]

        (total,) = builder.loop([const(U32, 1), self.shuffle(value, zero(U32))], [type_], step)
        if operation.scan != "exclusive":
            return total
        return builder.select(builder.binary("eq", lane, 0), identity(operation.kind, type_), total)

    def split(self, value: Operand) -> list[Operand]:
        """The low and the high word of a 64-bit integer."""
        return [self.builder.op("convert", U32, each) for each in (value, self.builder.binary("shr", value, 32))]

    def join(self, type_: Type, low: Operand, high: Operand) -> Operand:
        builder = self.builder
        upper = builder.binary("shl", builder.op("convert", type_, high), 32)
        return builder.binary("or", builder.op("convert", type_, low), upper)
