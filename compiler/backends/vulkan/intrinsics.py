"""What the passes on workgroup kernels ask of the emitter and of the host.

Each launch brings a *control block*, which the host zeroes and reads afterwards. The field `CONTROL` points into it:

    before the pointer    a flag for each failure: status n has the nth word back
    PRINT_COUNT           how often `print` was called
    LOCKS                 locks for the 64-bit atomics of a device that has none
    RECORDS               what was printed
"""

from enum import StrEnum
from math import prod
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.types import I32, PTR, U32, Operand, Value, const
from ...ir.workgroups import Atomic
from .layout import CONTROL, SIZE_CONSTANT

LOCK_COUNT = 256
PRINT_COUNT, LOCKS = 0, 4
RECORDS = LOCKS + 4 * LOCK_COUNT

_LARGEST_SIZE = 0xFFFF  # of a group. Saying so lets later passes drop the guards on indices.


class Intrinsic(StrEnum):
    LOCAL_INDEX = "local index"  # the invocation's linear index in its group
    RECORD_WORDS = "record words"  # the kernel's `Workgroup.record_words`
    ADDRESS = "address"  # the bits of its argument, which is a pointer
    FENCE = "fence"  # orders the accesses before it and those after it, for the whole device


class GroupInDispatch(NamedTuple):
    """The attribute of the intrinsic that gives the group's position, counted from the dispatch's first group."""

    axis: int

    def __str__(self) -> str:
        return f"group in dispatch {self.axis}"


class Specialization(NamedTuple):
    """The attribute of the intrinsic that reads a specialization constant."""

    id: int

    def __str__(self) -> str:
        return f"specialization constant {self.id}"


# Groups are dispatched flat, since drivers differ in how they cut one of several dimensions into subgroups.
INVOCATIONS = Specialization(SIZE_CONSTANT)
SIZE = tuple(map(Specialization, (1, 2, 3)))
SUBGROUP_SIZE = Specialization(4)


def specialization_values(size: tuple[int, ...], subgroup_size: int) -> dict[int, int]:
    """The value of each specialization constant, by its id."""
    values = {INVOCATIONS: prod(size), **dict(zip(SIZE, size, strict=True)), SUBGROUP_SIZE: subgroup_size}
    return {constant.id: value for constant, value in values.items()}


def read_word(builder: Builder, attr: object) -> Value:
    """The result of an intrinsic that takes nothing and gives a u32."""
    return builder.op("intrinsic", U32, attr=attr)


def read_small(builder: Builder, attr: object) -> Value:
    """The same, for one that is at most the size of a group."""
    return builder.binary("and", read_word(builder, attr), _LARGEST_SIZE)


def subgroup_lane(builder: Builder) -> Value:
    last = builder.binary("sub", read_word(builder, SUBGROUP_SIZE), 1)
    return builder.binary("and", read_small(builder, Intrinsic.LOCAL_INDEX), last)


def control_word(builder: Builder, start: int, index: Operand | None = None) -> Value:
    """The address of the control block's word that lies `index` words past the byte `start`."""
    address = builder.offset(builder.op("intrinsic", PTR, attr=CONTROL), const(I32, start))
    if index is None:
        return address
    return builder.offset(address, builder.op("convert", I32, builder.binary("mul", index, 4)))


def report(builder: Builder, status: Operand) -> None:
    """Sets the flag of a status that is not 0."""
    flag = control_word(builder, 0, builder.binary("sub", const(U32, 0), status))
    builder.op("atomic", U32, flag, const(U32, 1), attr=Atomic("exchange", U32))
