"""Guesses, from the text of a workgroup kernel that we did not write, at its launches and at arrays that fit them."""

from __future__ import annotations

import itertools
import math
import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Axes, Launch
from ...oracles.folding import folded
from ...oracles.gpunames import MAX_GROUP_SIZE, SUBGROUP_FUNCTIONS
from ...oracles.reach import is_collective
from ..edges import Number
from .calls import Caller, Draw, Signature
from .values import Mix

ONE: Axes = (1, 1, 1)
MOST_ELEMENTS = 1 << 17
_MOST_UNNAMED, _MOST_NAMED_SIZES, _SMALL = 256, 8, 3
# By the number of axes: sizes that show a compiler's faults with partial subgroups and unequal axes, or that are usual.
_IRREGULAR = {1: [(3,), (12,), (20,)], 2: [(3, 5), (4, 2), (16, 8), (32, 8)], 3: [(3, 2, 2), (8, 8, 4)]}


@dataclass(frozen=True)
class Usage:
    """What the text says of a kernel's launches.

    Only on `local_axes` can the invocations of a group tell themselves apart, and only on `group_axes` can groups.
    `named` are the numbers in the text that could be the extent of a group; `pitches` are those that multiply, and
    `incidental` the others that follow a `%`, or that only work on data.
    One that `has_only_lanes` to tell invocations apart is for one subgroup.
    One that `is_anonymous` has nothing to tell them apart: all do the same, so it may be for one invocation.
    """

    local_axes: tuple[int, ...]
    group_axes: tuple[int, ...]
    named: frozenset[int]
    pitches: frozenset[int]
    incidental: frozenset[int]
    shared_shapes: tuple[tuple[int, ...], ...]
    has_subgroups: bool
    has_only_lanes: bool
    is_anonymous: bool

    @staticmethod
    def of(program: t.Program, shared_shapes: Sequence[tuple[int, ...]] = ()) -> Usage:
        """`program` has only what the kernel reaches."""
        nodes = list(t.walk(program))
        constants = {constant.name: constant.value for constant in program.constants}
        calls = [node for node in nodes if isinstance(node, t.GpuCall)]

        def number(node: t.Node) -> int:
            """The value of an integer constant; 0 for anything else."""
            return folded(node, constants.get) or 0

        def axes(*names: str) -> tuple[int, ...]:
            return tuple(sorted({number(call.args[0]) for call in calls if call.name in names}))

        local_axes, group_axes = axes("local_id", "global_id"), axes("group_id", "global_id")
        has_subgroups = any(call.name in SUBGROUP_FUNCTIONS for call in calls)
        cooperates = any(map(is_collective, calls))
        has_only_lanes = not local_axes and any(call.name == "subgroup_lane" for call in calls)
        is_anonymous = not (local_axes or group_axes or has_subgroups or cooperates)
        if not local_axes and (has_only_lanes or cooperates or not group_axes):
            local_axes = (0,)
        operators = [node for node in nodes if isinstance(node, t.Binary)]
        pitches = {number(side) for each in operators if each.op == "*" for side in (each.left, each.right)}
        pitches |= {1 << number(each.right) % 64 for each in operators if each.op == "<<"}
        moduli = {number(each.right) for each in operators if each.op == "%"}
        on_data = Counter(number(operand) for node in nodes for operand in _operands_on_data(node))
        incidental = (moduli | (on_data.keys() - (Counter(map(number, nodes)) - on_data).keys())) - pitches
        named = {*map(number, nodes), *pitches, *itertools.chain(*shared_shapes)}
        named, pitches, incidental = (
            frozenset(n for n in own if 1 < n <= MAX_GROUP_SIZE) for own in (named, pitches, incidental)
        )
        shapes = tuple(shared_shapes)
        return Usage(
            local_axes, group_axes, named, pitches, incidental, shapes, has_subgroups, has_only_lanes, is_anonymous
        )

    @property
    def rank(self) -> int:
        """The number of axes of its grid."""
        return max(len({*self.local_axes, *self.group_axes}), 1)

    def groups(self, count: int) -> Axes:
        return _on_axes(self.group_axes, (count,) * len(self.group_axes))

    def is_named(self, size: Axes) -> bool:
        """Whether the text has each extent. One that takes an index modulo a number expects more than that many."""
        return all(size[axis] in self.named - self.incidental for axis in self.local_axes)

    def outgrows_a_pitch(self, small: Launch, large: Launch) -> bool:
        """Whether a number that multiplies, as in `y * 12 + x`, has room for a group of `small` and not for `large`."""
        return any(
            small.size[axis] <= pitch < large.groups[axis] * large.size[axis]
            for axis in self.local_axes
            for pitch in self.pitches
        )

    def is_regular(self, size: Axes) -> bool:
        """Whether the size is one power of two on every axis that it uses, which nearly any kernel is written for."""
        return len({size[axis] for axis in self.local_axes}) < 2 and math.prod(size).bit_count() == 1

    def sizes(self) -> list[Axes]:
        """The sizes of group to try, the likeliest first."""
        rank = len(self.local_axes)
        if not rank:
            return [ONE]
        most = max([_MOST_UNNAMED, *(number**rank for number in self.named)])
        regular = [(1 << power,) * rank for power in range(11) if 1 << power * rank <= most]
        shapes = [shape[::-1] for shape in self.shared_shapes if len(shape) == rank]
        named = itertools.product(sorted((number for number in self.named if number > 2), reverse=True), repeat=rank)
        fitting = (size for size in named if math.prod(size) <= MAX_GROUP_SIZE)
        regular.sort(key=lambda size: (size[0] not in self.named or size[0] < 4, abs(math.log2(math.prod(size) / 48))))
        sizes = [*regular, *shapes, *itertools.islice(fitting, _MOST_NAMED_SIZES), *_IRREGULAR[rank]]
        return [_on_axes(self.local_axes, size) for size in dict.fromkeys(sizes) if math.prod(size) <= MAX_GROUP_SIZE]


def _operands_on_data(node: t.Node) -> Sequence[t.Expr]:
    """The operands that say nothing of a group's size: the count of a shift, and all that meet an array's element."""
    if isinstance(node, t.Binary) and node.op in ("<<", ">>"):
        return [node.right]
    operands = (node.left, node.right) if isinstance(node, t.Binary) else ()
    operands = node.operands if isinstance(node, t.Compare) else operands
    return operands if any(t.contains(each, t.Index) for each in operands) else ()


def _on_axes(axes: Sequence[int], extents: Sequence[int]) -> Axes:
    return cast(Axes, tuple(dict(zip(axes, extents, strict=True)).get(axis, 1) for axis in range(3)))


class Sizing(NamedTuple):
    """A rule that gives the arrays' lengths and the integer scalars from `n`, the size of the problem.

    An array has `room` times `n` elements on each axis. One of rank 1 has that to the power `flat`, and one with more
    axes than the grid has few on its `short` one. A scalar is `n`, unless it is among the `small` or the `per_group`.
    """

    room: int = 1
    flat: int = 1
    short: int | None = None
    small: frozenset[int] = frozenset()
    per_group: frozenset[int] = frozenset()
    per_invocation: int = 1


def sizings(signature: Signature, rank: int) -> list[Sizing]:
    """The rules to try for a grid of this rank, the likeliest first."""
    ranks = {len(slot.dims) for slot in signature.arguments}
    integers = frozenset(integer_scalars(signature))
    flats = [rank, 1] if rank > 1 and 1 in ranks else [1]
    shorts = [0, -1, None] if max(ranks, default=0) > rank else [None]
    tight = [Sizing(flat=flat, short=short) for flat in flats for short in shorts]
    roomy = [each._replace(room=8 if rank == 1 else 2) for each in tight]
    doubled = [each._replace(per_invocation=2) for each in tight]
    squared = [Sizing(flat=2)] * (rank == 1 and bool(integers))
    subsets = [*(frozenset([one]) for one in integers), *(integers - {one} for one in integers), integers]
    others = [roomy[0]._replace(**{kind: some}) for kind in ("per_group", "small") for some in subsets if some]
    return list(dict.fromkeys([*tight, *doubled, *roomy, *squared, *others]))


def integer_scalars(signature: Signature) -> list[int]:
    return [number for number, slot in enumerate(signature.arguments) if not slot.dims and slot.dtype.is_integer]


@dataclass(frozen=True)
class Plan:
    """A call but for its values. The problem fills the grid, or ends inside its last group, or is `longer` than it.

    `filled` is an argument's number, and the one value that it has throughout. A ragged problem that `ends_halfway`
    leaves the last group a power of two of elements.
    """

    launch: Launch
    sizing: Sizing
    is_ragged: bool = False
    is_longer: bool = False
    filled: tuple[int, Number] | None = None
    ends_halfway: bool = False

    @property
    def problem_size(self) -> int:
        groups, size = self.launch.groups, self.launch.size
        n = self.sizing.per_invocation * max(map(operator.mul, groups, size))
        missing = max(size) // 2 if self.ends_halfway else max(size) // 3 + 1
        return 2 * n + _SMALL if self.is_longer else max(n - missing, 1) if self.is_ragged else n

    def draw(self, signature: Signature, usage: Usage, caller: Caller, mix: Mix) -> Draw | None:
        """Values for the call, or None if its arrays would be too large."""
        launch, sizing, n = self.launch, self.sizing, self.problem_size
        # Room is also for a table whose length the text has, such as a histogram's.
        length = max([n * sizing.room, *(number + 1 for number in usage.named if sizing.room > 2)])
        lengths = {}
        for slot in signature.arguments:
            shape = [length**sizing.flat] if len(slot.dims) == 1 else [length] * len(slot.dims)
            if sizing.short is not None and len(shape) > usage.rank:
                shape[sizing.short] = max(_SMALL, *launch.groups)
            lengths |= dict(zip(slot.dims, shape, strict=True))
        lengths = {
            dim: lengths[dim] if dim in signature.open_dims else own[0] for dim, own in signature.lengths.items()
        }
        if signature.elements((), lengths) > MOST_ELEMENTS:
            return None
        draw = caller.draw(mix, (), lengths)
        arrays = list(draw.arrays)
        for number in integer_scalars(signature):
            value = _SMALL if number in sizing.small else max(launch.size) if number in sizing.per_group else n
            arrays[number] = np.array(min(value, signature.arguments[number].dtype.max), arrays[number].dtype)
        if self.filled:
            number, value = self.filled
            with np.errstate(all="ignore"):
                arrays[number] = np.full(arrays[number].shape, value).astype(arrays[number].dtype)
        return replace(draw, arrays=tuple(arrays))
