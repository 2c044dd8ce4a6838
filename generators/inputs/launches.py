"""Inputs for a generated workgroup kernel: launches, and arrays with a row for each invocation or group."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from ...oracles.case import Axes, Input, Launch
from ...oracles.dtypes import INT8
from ..choices import Choices, RandomChoices, Weights
from ..features import vocabulary as feat
from ..features.steering import Bans
from ..features.workgroups import launch_features
from .calls import Caller, Signature
from .values import Mix

# The names of the dimensions whose lengths a launch decides.
INVOCATIONS, GROUPS = "invocations", "groups"

_MIXES = (Mix.ORDINARY, Mix.VARIED, Mix.CRITICAL, Mix.SMALL, Mix.EDGES, Mix.WIDE)
# One invocation that meets a gap of a target's dialect costs the whole launch its verdict.
_TAME_MIXES = (Mix.GENERIC, Mix.TAME, Mix.GENERIC, Mix.ORDINARY, Mix.VARIED, Mix.CRITICAL)
_FEWEST_CALLS, _MOST_CALLS = 3, 12
# How many sizes of group the calls share. A driver compiles the kernel anew for each, which is most of its cost.
_SIZE_COUNTS = Weights(((1, 6), (2, 3), (3, 1)))
# Vulkan promises no more than this on the third axis.
_DEEPEST_GROUP = 64
_ATTEMPTS = 8


@dataclass(frozen=True, slots=True)
class Grid:
    """The launches at which a kernel is valid: on `rank` axes, with any number of groups of at most `capacity`.

    `subgroup_sizes` is empty if it uses no subgroup function. The float arguments at the positions in `exact` must
    hold small whole numbers, so that a sum into them is the same in any order. One that `is_tame` gets few edge values.
    """

    rank: int
    capacity: int
    subgroup_sizes: tuple[int, ...]
    exact: frozenset[int]
    is_tame: bool


def launched_calls(
    caller: Caller, signature: Signature, grid: Grid, invocations: int, seed: int, bans: Bans
) -> tuple[Input, ...]:
    """Calls at a few sizes of group and at each subgroup size, until they have about so many `invocations`."""
    choices = RandomChoices(f"{seed} launches")
    subgroup_sizes = grid.subgroup_sizes or (None,)
    counts = [_group_size(choices, grid) for _ in range(choices.weighted(_SIZE_COUNTS))]
    counts[0] = grid.capacity if choices.chance(0.6) else counts[0]
    sizes = [_factors(choices, count, grid.rank) for count in counts]
    mixes = _TAME_MIXES if grid.is_tame else _MIXES
    calls: list[Input] = []
    for number in range(_MOST_CALLS * len(subgroup_sizes)):
        turn, place = divmod(number, len(subgroup_sizes))
        if turn >= _FEWEST_CALLS and invocations <= 0:
            break
        launch = _launch(choices, grid, sizes[turn % len(sizes)], subgroup_sizes[place], bans)
        calls.append(_call(choices, caller, signature, grid, launch, mixes[turn % len(mixes)], bans))
        invocations -= launch.invocations // len(subgroup_sizes)
    return tuple(calls)


def _group_size(choices: Choices, grid: Grid) -> int:
    """Any size, but often one at or beside the end of a subgroup."""
    width = choices.pick(grid.subgroup_sizes or (8,))
    near = width * choices.between(1, 3) + choices.pick((-1, 0, 0, 1))
    size = choices.pick((near, near, choices.between(1, 7), choices.between(1, grid.capacity)))
    return max(min(size, grid.capacity), 1)


def _factors(choices: Choices, count: int, rank: int) -> Axes:
    """Extents on the first `rank` axes whose product is `count`."""
    extents = [1, 1, 1]
    for axis in range(rank - 1, 0, -1):
        divisors = [each for each in range(1, min(count, _DEEPEST_GROUP) + 1) if count % each == 0]
        extents[axis] = choices.pick(divisors + divisors[1:-1] * 2)
        count //= extents[axis]
    return count, extents[1], extents[2]


def _launch(choices: Choices, grid: Grid, size: Axes, subgroup_size: int | None, bans: Bans) -> Launch:
    """A launch of this size. If that has a banned feature, other sizes are tried, and then a single invocation."""
    for _ in range(_ATTEMPTS):
        most = max(96 // math.prod(size), 2)
        groups = _factors(choices, min(choices.pick((1, 2, 2, 3, 4, 6, 8, 12)), most), grid.rank)
        launch = Launch((0, *groups[1:]) if choices.chance(0.02) else groups, size, subgroup_size)
        if all(map(bans.allows, launch_features(launch))):
            return launch
        size = _factors(choices, _group_size(choices, grid), choices.between(1, grid.rank))
    return Launch((1, 1, 1), (1, 1, 1), subgroup_size)


def _call(
    choices: Choices, caller: Caller, signature: Signature, grid: Grid, launch: Launch, mix: Mix, bans: Bans
) -> Input:
    lengths = caller.some_lengths() | {INVOCATIONS: launch.invocations, GROUPS: math.prod(launch.groups)}
    draw = caller.draw(mix, (), lengths)
    arrays = tuple(
        caller.values.take(INT8, Mix.ORDINARY, array.size).reshape(array.shape).astype(array.dtype)
        if position in grid.exact
        else array
        for position, array in enumerate(draw.arrays)
    )
    call = caller.lay_out(replace(draw, arrays=arrays), "contiguous" if choices.chance(0.4) else None, False)
    if choices.chance(0.2) and bans.allows(feat.Layout.OVERLAP):
        call = _with_one_array_twice(choices, signature, call)
    return replace(call, launch=launch)


def _with_one_array_twice(choices: Choices, signature: Signature, call: Input) -> Input:
    """Passes an output for another parameter too. No race comes of it, as an invocation keeps to its row of both."""
    own = [(position, slot) for position, slot in enumerate(signature.arguments) if slot.dims[:1] == (INVOCATIONS,)]
    pairs = [
        (guest, host)
        for guest, first in own
        for host, second in own
        if guest != host and second.writable and (first.dtype, first.dims) == (second.dtype, second.dims)
    ]
    if not pairs:
        return call
    guest, host = choices.pick(pairs)
    arguments, buffers = list(call.arguments), list(call.buffers)
    buffers[arguments[guest].buffer], arguments[guest] = b"", arguments[host]
    return replace(call, buffers=tuple(buffers), arguments=tuple(arguments))
