"""Live intervals, and what else linear scan needs to know of the code ahead of it.

Number the code in order: the start of each block, each instruction, and each block's end. A value's interval runs from
its definition to its last use. That would be wrong in a loop, where a value from outside is needed again in the next
iteration, so such a value gets one more use, at the loop's end.

No data-flow analysis is needed, because the blocks keep the order of structured code: a value is in scope from its
definition to the end of its region, so whatever lies between the definition and a use is dominated by the definition.
An interval has no holes. It may cover the arm of a branch that does not need the value, which costs a register there.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from .mir import GENERAL, RETURN, VECTOR, Block, Op, Procedure, Role, Virtual

ITERATIONS = 8  # how often a loop is taken to repeat


@dataclass(slots=True)
class Loop:
    start: int
    last: Block
    end: int = 0
    # The spill weight of each value from outside that it uses: the number of uses in one iteration.
    weights: Counter[Virtual] = field(default_factory=Counter)
    pressure: tuple[int, ...] = ()  # for each bank, the most values of the loop's own that are live at once


class Intervals(NamedTuple):
    starts: dict[Block, int]  # its instructions have the positions that follow, and its end has the next
    # For each value, the position of its definition and then of each use. So the last is the end of its interval.
    positions: dict[Virtual, list[int]]
    loops: dict[Block, Loop]  # by header
    # The register in which a value is needed at its last use, or the block parameter that it flows into.
    hints: dict[Virtual, int | Virtual]
    blocked: dict[frozenset[int], list[int]]  # the positions of the instructions that take these registers


def fixed_registers(op: Op) -> frozenset[int]:
    """The registers that `op` takes for itself, whatever the allocator chooses."""
    return op.clobbers.union([each for each in (*op.use_constraints, *op.def_locations) if type(each) is int])


def live_intervals(procedure: Procedure) -> Intervals:
    intervals = Intervals({}, {}, {}, {}, defaultdict(list))
    positions = intervals.positions
    flows: list[tuple[Virtual, int | Virtual]] = []
    open_loops = [loop := Loop(0, Block())]  # the first stands for the whole function
    here = 0

    def use(values: tuple[Virtual, ...]) -> None:
        for value in values:
            at = positions[value]
            at.append(here)
            if at[0] < loop.start:
                loop.weights[value] += 1

    for block in procedure.blocks:
        intervals.starts[block] = here
        if block.loop_end:
            open_loops.append(loop := intervals.loops.setdefault(block, Loop(here, block.loop_end)))
        for param in block.params:
            positions[param] = [here]
        for op in block.ops:
            here += 1
            use(op.uses)
            for value in op.defs:
                positions[value] = [here]
            if op.is_constrained:
                if op.row != RETURN:
                    intervals.blocked[fixed_registers(op)].append(here)
                flows += [(value, at) for value, at in zip(op.uses, op.use_constraints, strict=True) if type(at) is int]
            if op.uses and op.use_constraints[0] is Role.TIED:
                flows.append((op.uses[0], op.defs[0]))
        here += 1
        if block.args:
            use(block.args)
            flows += zip(block.args, block.successors[0].params, strict=True)
        here += 1
        if block is loop.last:
            _close(open_loops.pop(), loop := open_loops[-1], here, positions)

    _find_hints(intervals, flows, {param: block for block in procedure.blocks for param in block.params})
    if intervals.loops:
        _measure_pressure(intervals, here)
    return intervals


def _close(loop: Loop, outer: Loop, end: int, positions: dict[Virtual, list[int]]) -> None:
    loop.end = end
    for value, weight in loop.weights.items():
        positions[value].append(end)
        if positions[value][0] < outer.start:
            outer.weights[value] += weight * ITERATIONS


def _find_hints(intervals: Intervals, flows: list[tuple[Virtual, int | Virtual]], owners: dict[Virtual, Block]) -> None:
    """Follow each value through ties and jumps, to a fixed register or else to the last parameter on the way."""
    hints = intervals.hints
    for value, to in reversed(flows):
        if value in hints:
            continue
        if isinstance(to, int) or (to in owners and owners[to].loop_end):
            hints[value] = to
        elif to in hints or to in owners:
            hints[value] = hints.get(to, to)


def _measure_pressure(intervals: Intervals, length: int) -> None:
    changes = [0] * (length + 1), [0] * (length + 1)
    for value, at in intervals.positions.items():
        changes[value.bank][at[0]] += 1
        changes[value.bank][at[-1]] -= 1
    live = [list(accumulate(each)) for each in changes]
    for header, loop in intervals.loops.items():
        params = [param.bank for param in header.params if len(intervals.positions[param]) > 1]
        loop.pressure = tuple(
            max(live[bank][loop.start : loop.end]) - live[bank][loop.start] + params.count(bank)
            for bank in (GENERAL, VECTOR)
        )
