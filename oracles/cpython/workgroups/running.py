"""One run of a launch, under one schedule."""

from __future__ import annotations

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple

from ...case import Axes, Hazard, Launch, Place
from ...gpunames import DEFAULT_SUBGROUP_SIZE
from ..operations import Compute
from ..runtime import Invalid, Sliced, nest
from .atomics import AtomicSite, Update
from .races import EPOCH_SHIFT, GROUP_SHIFT, Cell, Clock, Race, WatchedRow, watched
from .subgroups import Exchange


class Collective(NamedTuple):
    """A barrier or a subgroup operation in the text. Only the latter has an `exchange`."""

    name: str
    place: Place
    exchange: Exchange | None = None


# What an invocation yields to wait: the collective, the calls and iterations by which it came there, and the operands.
Request = tuple[Any, ...]
_END: Request = (Collective("end", Place("", 0)), ())


class SharedArray(NamedTuple):
    name: str
    shape: tuple[int, ...]


class Team:
    """Invocations that wait for each other: a group or a subgroup."""

    __slots__ = ("arrived", "members")

    def __init__(self) -> None:
        self.members: list[Invocation] = []
        self.arrived = 0


class Group(Team):
    __slots__ = ("epoch_start", "id", "shared", "start")

    def __init__(self, number: int, launch: Launch, shared: list[Any]) -> None:
        super().__init__()
        self.id = position(number, launch.groups)
        self.shared = shared
        self.start = self.epoch_start = number << GROUP_SHIFT


class Invocation:
    """`number` counts through the launch and `index` through the group. `pauses` counts atomics since a barrier."""

    __slots__ = ("group", "index", "local_id", "number", "pauses", "reply", "request", "steps", "subgroup")

    def __init__(self, number: int, local_id: Axes, group: Group, subgroup: Team, steps: Generator) -> None:
        self.number, self.local_id, self.group, self.subgroup, self.steps = number, local_id, group, subgroup, steps
        self.index = len(group.members)
        self.pauses = 0
        self.request: Request = _END
        self.reply: Any = None
        group.members.append(self)
        subgroup.members.append(self)


# Gives the priority of an invocation that is ready. The lowest runs next, until it waits or has done an atomic.
Schedule = Callable[[Invocation], Any]


def position(number: int, extents: Axes) -> Axes:
    """The coordinates of a linear index, in which x runs fastest."""
    return number % extents[0], number // extents[0] % extents[1], number // (extents[0] * extents[1])


def describe_invocation(group: int, index: int) -> str:
    return f"invocation {index} of group {group}"


class Run:
    """Runs a kernel once. With no `schedule`, invocations go in order and stop only to wait.

    Translated code finds this object as `run`, and the running invocation as `me`, among its `names`.
    """

    def __init__(
        self,
        names: dict[str, Any],
        launch: Launch,
        shared: Sequence[SharedArray],
        clock: Clock,
        schedule: Schedule | None,
    ) -> None:
        self.launch = launch
        self.subgroup_size = launch.subgroup_size or DEFAULT_SUBGROUP_SIZE
        self.logs: defaultdict[tuple[WatchedRow, int], list[Update]] = defaultdict(list)
        self.printed: defaultdict[int, list[str]] = defaultdict(list)
        self._names, self._shared, self._clock, self._schedule = names, shared, clock, schedule
        self._local_ids = [position(index, launch.size) for index in range(math.prod(launch.size))]
        names.update(run=self, preempts=schedule is not None)

    def execute(self, kernel: Compute, names: Sequence[str], arguments: Sequence[Any]) -> None:
        """Runs every invocation to its end. `names` are the kernel's parameters."""
        overlapped: dict[int, WatchedRow] = {}
        arguments = [
            value
            if isinstance(value, int | float | complex)
            else watched(value, Cell(name, ()), self._clock, overlapped)
            for name, value in zip(names, arguments, strict=True)
        ]
        groups = (self._start(number, kernel, arguments) for number in range(math.prod(self.launch.groups)))
        if self._schedule:
            self._drain(list(groups), self._schedule)
        for group in groups:
            self._drain([group], lambda me: me.number)

    def atomic(self, site: AtomicSite, row: Any, index: int, *operands: Any) -> Any:
        """Does an atomic, and returns the old value."""
        if isinstance(row, Sliced):
            row, index = row.place(index)
        # A local array is a plain list, which no other invocation sees.
        values, cells = (row, ()) if isinstance(row, list) else (row.values, row.begin_atomic(index))
        old = values[index]
        values[index] = site.apply(old, *operands)
        for cell in cells:
            self.logs[cell].append(Update(self._clock.stamp, site, old, operands, len(cells) == 1))
        return old

    def text(self) -> str:
        return "".join(line for number in sorted(self.printed) for line in self.printed[number])

    def _start(self, number: int, kernel: Compute, arguments: Sequence[Any]) -> Group:
        shared = [
            watched(nest(shape, [None] * math.prod(shape), list), Cell(name, ()), self._clock, {})
            for name, shape in self._shared
        ]
        group, subgroup, first = Group(number, self.launch, shared), Team(), number * len(self._local_ids)
        for index, local_id in enumerate(self._local_ids):
            subgroup = subgroup if index % self.subgroup_size else Team()
            Invocation(first + index, local_id, group, subgroup, kernel(1, (), *arguments))
        return group

    def _drain(self, groups: list[Group], schedule: Schedule) -> None:
        """Runs the groups to their end.

        When one fails the others go on as far as they can, so that the cause is reported and not a consequence.
        """
        ready = sorted((schedule(me), me.number, me) for group in groups for me in group.members)
        failures: dict[int, Exception] = {}
        clock, names = self._clock, self._names
        while ready:
            me = names["me"] = heapq.heappop(ready)[2]
            group = me.group
            clock.group_start, clock.epoch_start = group.start, group.epoch_start
            clock.stamp = stamp = group.epoch_start + me.index
            try:
                request = me.steps.send(me.reply)
            except StopIteration:
                request = _END
            except (Invalid, IndexError) as error:
                failures[stamp] = error
                continue
            except Race as race:
                if isinstance(failures.get(race.first[1]), Invalid | IndexError):
                    raise  # That one failed because it read too early.
                failures[stamp] = race
                continue
            for released in _advance(me, request):
                heapq.heappush(ready, (schedule(released), released.number, released))
        if failures:
            # An index out of range means a launch that does not fit, in which other indices may well collide.
            raise min(failures.values(), key=lambda failure: not isinstance(failure, IndexError))
        # Whoever is left waits at a subgroup operation for one that waits elsewhere.
        for group in groups:
            if group.arrived < len(group.members):
                stuck = next(me for me in group.members if me.request[0].exchange)
                _require_convergence(stuck.subgroup)


def _advance(me: Invocation, request: Request | None) -> Sequence[Invocation]:
    """Notes where an invocation has stopped, which is None after an atomic. Returns those that can now go on."""
    if request is None:
        me.pauses += 1
        return (me,)
    me.request = request
    exchange = request[0].exchange
    team = me.subgroup if exchange else me.group
    team.arrived += 1
    if team.arrived < len(team.members):
        return ()
    _require_convergence(team)
    if request is _END:
        return ()
    team.arrived = 0
    if exchange:
        operands = zip(*(lane.request[2:] for lane in team.members), strict=True)
        for lane, reply in zip(team.members, exchange(*operands), strict=True):
            lane.reply = reply
    else:
        me.group.epoch_start += 1 << EPOCH_SHIFT
        for member in team.members:
            member.pauses = 0
    return team.members


def _require_convergence(team: Team) -> None:
    """Raises Invalid unless all of the team have stopped at one place, by the same calls and in the same iteration."""
    one = team.members[0]
    site, path = one.request[:2]
    other = next((me for me in team.members if me.request[0] is not site or me.request[1] != path), None)
    if other is None:
        return
    if one.request is _END or (other.request[0].exchange and not site.exchange):
        one, other = other, one
    here, there = one.request[0], other.request[0]
    if other.request is _END:
        elsewhere = "has ended"
    elif here is there:
        elsewhere = "reaches it in another iteration or call"
    else:
        elsewhere = f"waits at the {there.name} on {there.place}"
    what, whole = ("subgroup operation", "subgroup") if here.exchange else ("barrier", "group")
    reason = f"a divergent {what}: not all invocations of a {whole} reach the {here.name} on {here.place} together"
    first, second = (describe_invocation(me.group.start >> GROUP_SHIFT, me.index) for me in (one, other))
    raise Invalid(reason, Hazard("divergence", f"{first} waits there while {second} {elsewhere}", (here.place,)))
