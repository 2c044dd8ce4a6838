"""Emits several iterations of a loop side by side, each in a lane of its own. They must not touch what another stores.

Each lane keeps its own order. What is the same in all lanes is done once, and inner loops that are become one loop.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ...ir.builder import Builder
from ...ir.nodes import Op, Region, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import copy_ops
from ...ir.types import I64, Operand, zero
from .affine import Forms
from .shapes import COLD, FAST, JAMMED, LOOPS, count_iterations, grouped, holds, runs_to_end, whole_groups

_Lane = dict[Operand, Operand]
# Returns what each lane is to run in place of an inner `for`, or None if the lanes should share that loop.
Apart = Callable[[Op], Op | None]


def in_lanes(builder: Builder, loop: Op, count: int, is_safe: Operand, apart: Apart) -> Sequence[Operand]:
    """Emit a `for` that carries only inductions with `count` lanes if `is_safe`, and as it was for the rest."""
    (body,), steps = loop.regions, Forms(loop, whole_nest=True).inductions.values()
    groups = builder.select(is_safe, whole_groups(builder, count_iterations(builder, loop), count), zero(I64))

    def fill(counters: Sequence[Operand], carried: Sequence[Operand]) -> Sequence[Operand]:
        lanes: list[_Lane] = []
        for counter in counters:
            lanes.append(dict(zip(body.params, (counter, *carried), strict=True)))
            carried = [builder.offset(at, step) for at, step in zip(carried, steps, strict=True)]
        _Lanes(builder, lanes, apart).region(body)
        return carried

    return grouped(builder, loop, groups, count, fill, FAST)


class _Lanes:
    def __init__(self, builder: Builder, lanes: Sequence[_Lane], apart: Apart) -> None:
        self.builder, self.lanes, self.apart = builder, lanes, apart

    def region(self, region: Region) -> list[Operand]:
        """Emit all but the terminator, and return its arguments for each lane in turn."""
        for op in region.ops[:-1]:
            self.operation((op.name == "for" and self.apart(op)) or op)
        return self.in_each(region.ops[-1].args)

    def operation(self, op: Op) -> None:
        first, whole = self.lanes[0], Region((), (op,))
        if all(self.are_uniform(each.args) and _only_reads(each) for each in walk(whole)):
            self.builder.ops += copy_ops([op], first)
            self.deal([first[result] for result in op.results] * len(self.lanes), op.results)
        elif op.name == "for" and self.are_uniform(op.args[:2]) and runs_to_end(op.regions[0]):
            self.share_loop(op)
        elif op.name == "if" and self.are_uniform(op.args) and _yields(op) and holds(whole, LOOPS):
            then, otherwise = (partial(self.region, arm) for arm in op.regions)
            self.deal(self.builder.if_(self.in_each(op.args)[0], then, otherwise), op.results)
        else:
            for lane in self.lanes:
                self.builder.ops += copy_ops([op], lane)

    def share_loop(self, loop: Op) -> None:
        (body,) = loop.regions

        def fill(counter: Operand, *carried: Operand) -> Sequence[Operand]:
            self.deal([counter] * len(self.lanes), body.params[:1])
            self.deal(carried, body.params[1:])
            return self.region(body)

        start, stop, *_ = self.in_each(loop.args[:2])
        attr = COLD if loop.attr == COLD else JAMMED
        self.deal(self.builder.for_(start, stop, self.in_each(loop.args[2:]), fill, attr), loop.results)

    def in_each(self, operands: Sequence[Operand]) -> list[Operand]:
        return [lane.get(operand, operand) for lane in self.lanes for operand in operands]

    def are_uniform(self, operands: Sequence[Operand]) -> bool:
        return all(len(set(self.in_each([operand]))) == 1 for operand in operands)

    def deal(self, values: Sequence[Operand], among: Sequence[Operand]) -> None:
        for number, lane in enumerate(self.lanes):
            lane.update(zip(among, values[number * len(among) :], strict=False))


def _only_reads(op: Op) -> bool:
    return OPERATIONS[op.name].effect <= Effect.READS or op.name in ("if", "yield")


def _yields(branch: Op) -> bool:
    return all(arm.ops[-1].name == "yield" for arm in branch.regions)
