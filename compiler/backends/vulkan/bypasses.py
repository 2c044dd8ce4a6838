"""Puts the branches of a loop into groups, each behind a condition that is always true.

SwiftShader searches a loop's blocks breadth first, and marks a block when it leaves the queue, not when it joins. So
it visits a block once for each shortest path to it, and every `if` doubles the time of all that follows in the loop.
The way round a group is shorter than any way through it. It is never taken, but the search reaches the group's end by
it, just once, and ignores the longer ways.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, reachable, walk
from ...ir.rewrite import copy_ops, with_body
from ...ir.types import BOOL, FALSE, Operand, zero

_MOST_PATHS = 64


class _Paths(NamedTuple):
    """Upper bounds on the search's visits, for each one to the start of some code."""

    onward: int = 1  # to what follows it
    peak: int = 1  # to any one block in it
    breaking: int = 0
    returning: int = 0

    def then(self, other: "_Paths") -> "_Paths":
        n = self.onward
        peak = max(self.peak, n * other.peak)
        return _Paths(n * other.onward, peak, self.breaking + n * other.breaking, self.returning + n * other.returning)


def add_bypasses(module: Module) -> Module:
    ordered = reachable(module.functions, list(module.functions))
    looping = [op for function in ordered.values() for op in walk(function.body) if op.name == "loop"]
    called = [op.attr for loop in looping for op in walk(loop.regions[0]) if op.name == "call"]
    called_in_a_loop = reachable(module.functions, called)
    functions, grouper = dict(module.functions), _Grouper()
    for name, function in ordered.items():
        body, paths = grouper.region(function.body, name in called_in_a_loop)
        functions[name] = with_body(function, body)
        grouper.of_call[name] = _Paths(paths.returning, max(paths.peak, paths.returning))
    return replace(module, functions=functions)


class _Grouper:
    def __init__(self) -> None:
        self.of_call: dict[str, _Paths] = {}

    def region(self, region: Region, in_loop: bool) -> tuple[Region, _Paths]:
        steps = [self.op(op, in_loop) for op in region.ops]
        ops, whole = [op for op, _ in steps], _Paths()
        if not in_loop:
            return _with_ops(region, ops), whole
        # Each group begins and ends with a branch, so that few values have to leave it.
        groups: list[tuple[int, int, _Paths]] = []
        for position, (_, paths) in enumerate(steps[:-1]):
            if paths == _Paths():
                continue
            if groups and (longer := groups[-1][2].then(paths)).peak <= _MOST_PATHS:
                groups[-1] = groups[-1][0], position + 1, longer
            else:
                groups.append((position, position + 1, paths))
        # The last group needs no way round it, unless it alone makes too many paths.
        closed = [group for group in groups if group[2].onward > (_MOST_PATHS if group is groups[-1] else 1)]
        for group in groups:
            whole = whole.then(group[2]._replace(onward=1) if group in closed else group[2])
        if closed:
            ops = _bypassed(ops, [(start, stop) for start, stop, _ in closed])
        return _with_ops(region, ops), whole.then(steps[-1][1])

    def op(self, op: Op, in_loop: bool) -> tuple[Op, _Paths]:
        if op.name == "call":
            return op, self.of_call[op.attr]
        if not op.regions:
            return op, _LEAVING.get(op.name, _Paths())
        regions, inner = zip(*[self.region(each, in_loop or op.name == "loop") for each in op.regions], strict=True)
        if any(new is not old for new, old in zip(regions, op.regions, strict=True)):
            op = op._replace(regions=regions)
        onward, _, breaking, returning = map(sum, zip(*inner, strict=True))
        if op.name == "loop":
            onward, breaking = breaking, 0
        return op, _Paths(onward, max(onward, *(each.peak for each in inner)), breaking, returning)


_LEAVING = {
    "break": _Paths(0, breaking=1),
    "return": _Paths(0, returning=1),
    "continue": _Paths(0),
    "unreachable": _Paths(0),
}


def _with_ops(region: Region, ops: Sequence[Op]) -> Region:
    is_same = len(ops) == len(region.ops) and all(new is old for new, old in zip(ops, region.ops, strict=True))
    return region if is_same else Region(region.params, tuple(ops))


def _bypassed(ops: Sequence[Op], spans: Sequence[tuple[int, int]]) -> list[Op]:
    """`ops` with each span moved into an `if`, whose results are the span's values that are used after it."""
    builder, done, uses = Builder(), 0, _uses(ops)
    for start, stop in spans:
        span = ops[start:stop]
        inside = _uses(span)
        leaving = tuple([value for op in span for value in op.results if uses[value] > inside[value]])
        through = Region((), copy_ops([*span, Op("yield", leaving)], {}))
        past = Region((), (Op("yield", tuple([zero(value.type) for value in leaving])),))
        builder.ops += ops[done:start]
        always = builder.negate(builder.op("opaque", BOOL, FALSE))
        builder.append(Op("if", (always,), leaving, None, (through, past)))
        done = stop
    return [*builder.ops, *ops[done:]]


def _uses(ops: Sequence[Op]) -> Counter[Operand]:
    return Counter(arg for op in walk(Region((), tuple(ops))) for arg in op.args)
