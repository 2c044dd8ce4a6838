"""What a launch means to an interpreter: ids, the order in which invocations run, collectives and atomics."""

from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, product
from typing import Any, NamedTuple

import numpy as np

from ...compiler.ir.nodes import Op
from ...compiler.ir.types import BOOL, Type
from ...compiler.ir.workgroups import Id
from ...compiler.launch import Extents, Launch
from .arithmetic import bits_of, compute
from .machine import Fault

_OPERATIONS = {"sum": "add", "product": "mul", "any": "or", "all": "and"}


class Invocation(NamedTuple):
    launch: Launch
    group: Extents
    local: Extents

    @property
    def group_index(self) -> int:
        return _linear(self.group, self.launch.groups)

    @property
    def local_index(self) -> int:
        return _linear(self.local, self.launch.size)

    def id(self, which: Id) -> int:
        launch = self.launch
        if which.name == "subgroup_size":
            return launch.subgroup_size
        if which.name == "subgroup_lane":
            return self.local_index % launch.subgroup_size
        axes = {"local_id": self.local, "local_size": launch.size, "group_id": self.group, "num_groups": launch.groups}
        return axes[which.name][which.axis]


class Waiting(NamedTuple):
    """An invocation that has come to a collective."""

    op: Op
    args: Sequence[int]


# An invocation yields this before a compare-and-swap, so that the others may change the cell as they would on a device.
TURN = Waiting(Op("turn"), ())
# The run of one invocation. It yields at each collective, and is sent that operation's results.
Coroutine = Generator[Waiting, Any, list[int]]


def _linear(position: Extents, extents: Extents) -> int:
    return position[0] + extents[0] * (position[1] + extents[1] * position[2])


def _positions(extents: Extents) -> Iterator[Extents]:
    return ((x, y, z) for z, y, x in product(*map(range, reversed(extents))))


def groups_of(launch: Launch) -> Iterator[list[Invocation]]:
    for group in _positions(launch.groups):
        yield [Invocation(launch, group, local) for local in _positions(launch.size)]


def run_group(coroutines: Sequence[Coroutine], subgroup_size: int) -> None:
    """Runs a group to its end, one subgroup at a time. Raises Fault if only some invocations reach a collective."""
    results: list[int] | None = None
    while True:
        waiting: list[Waiting | None] = []
        for first in range(0, len(coroutines), subgroup_size):
            waiting += _run_subgroup(coroutines[first : first + subgroup_size], results)
        if not (met := _all_at_one_place(waiting)):
            return
        results = [int(any(each.args[0] for each in met))] if met[0].op.name == "vote" else []


def _run_subgroup(lanes: Sequence[Coroutine], results: list[int] | None) -> list[Waiting | None]:
    """Runs until each lane has ended, or waits for the whole group."""
    waiting = _taking_turns(lanes, [results] * len(lanes))
    while any(each and each.op.name == "subgroup" for each in waiting):
        met = _all_at_one_place(waiting)
        given = subgroup_results(met[0].op, [each.args for each in met])
        waiting = _taking_turns(lanes, [[result] for result in given])
    return waiting


def _taking_turns(lanes: Sequence[Coroutine], results: Sequence[list[int] | None]) -> list[Waiting | None]:
    """Resumes each lane, until it has ended or come to a collective."""
    waiting = [_resume(lane, given) for lane, given in zip(lanes, results, strict=True)]
    while TURN in waiting:
        waiting = [_resume(lane, None) if each is TURN else each for lane, each in zip(lanes, waiting, strict=True)]
    return waiting


def _resume(coroutine: Coroutine, results: list[int] | None) -> Waiting | None:
    try:
        return coroutine.send(results)
    except StopIteration:
        return None


def _all_at_one_place(waiting: Sequence[Waiting | None]) -> list[Waiting]:
    """Returns the invocations if they wait at one operation, and nothing if they have all ended."""
    met = [each for each in waiting if each]
    if met and (len(met) < len(waiting) or any(each.op is not met[0].op for each in met)):
        raise Fault(f"only some invocations reach a `{met[0].op.name}`")
    return met


def subgroup_results(op: Op, args: Sequence[Sequence[int]]) -> list[int]:
    """Returns each lane's result, given each one's arguments."""
    (kind, scan, _), type_, values = op.attr, op.results[0].type, [each[0] for each in args]
    if kind == "shuffle":  # a lane that does not exist gives junk, which is harmless unless it is used
        return [values[lane] if lane < len(values) else bits_of(type_, 90) for _, lane in args]
    if kind == "ballot":
        return [sum(value << lane for lane, value in enumerate(values))] * len(values)
    folds = list(accumulate(values, lambda left, right: combined(kind, type_, left, right)))
    if scan == "exclusive":
        least, most = (-np.inf, np.inf) if type_.is_float else (type_.min, type_.max)
        return [bits_of(type_, {"sum": 0, "product": 1, "min": most, "max": least}[kind]), *folds[:-1]]
    return folds if scan else folds[-1:] * len(values)


def combined(kind: str, type_: Type, left: int, right: int) -> int:
    """Returns the bits of one step of a fold or of an atomic."""
    if kind in ("min", "max"):
        return right if compute("lt", [type_] * 2, BOOL, (right, left) if kind == "min" else (left, right)) else left
    return compute(_OPERATIONS.get(kind, kind), [type_] * 2, type_, (left, right))


def after_atomic(kind: str, type_: Type, old: int, operands: Sequence[int]) -> int:
    """Returns the bits that an atomic leaves in memory."""
    if kind == "compare_exchange":
        return operands[1] if old == operands[0] else old
    return operands[0] if kind == "exchange" else combined(kind, type_, old, operands[0])
