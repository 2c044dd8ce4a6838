"""From allocated blocks to a list of instructions: the frame, the order of the blocks, and the jumps between them.

The order is that of the source, with three changes that let a loop take one jump an iteration. A block that only
jumps is bypassed. A block that leaves a loop is put after the loop, and a cold one at the end. And a jump back to a
short test is replaced by a copy of the test.
"""

from collections.abc import Sequence
from typing import Any

from .assembly import Align, Instruction, Item, Label, Mem
from .machine import Frame, Machine
from .mir import ENTRY, RETURN, AllocatedBlock, Allocation, Block, Location, Move, Placed, Role, Stack, Virtual

_FUNCTION_ALIGNMENT = 16
_LOOP_ALIGNMENT = 32
_LONGEST_COPIED = 6


def lay_out(allocation: Allocation, label: str, machine: Machine) -> list[Item]:
    frame, blocks = machine.frame(allocation), allocation.procedure.blocks
    code = {each.block: _instructions(each, frame, machine) for each in allocation.blocks}
    labels = {block: f".L{label}.{number}" for number, block in enumerate(blocks)}

    # A bypassed block's target is later, or is a header, which is never bypassed.
    targets = {block: block for block in blocks}
    for block in reversed(blocks[1:]):
        if not code[block] and len(block.successors) == 1 and not block.loop_end:
            targets[block] = targets[block.successors[0]]
    order = [block for block in _exits_after_loops(blocks) if targets[block] is block]
    order.sort(key=lambda block: block.is_cold)

    def is_copied(header: Block) -> bool:
        return bool(header.loop_end) and len(header.successors) == 2 and len(code[header]) <= _LONGEST_COPIED

    places = {block: place for place, block in enumerate(order)}
    jumps: dict[Block, list[Instruction]] = {}
    loop_tops: set[Block] = set()
    for block, following in zip(order, [*order[1:], None], strict=True):
        ending, tail = block, []
        if len(block.successors) == 1 and places[to := targets[block.successors[0]]] <= places[block] and is_copied(to):
            ending, tail = to, list(code[to])
        ways, condition = [targets[each] for each in ending.successors], ending.condition
        if len(ways) == 2:
            if ways[0] is following or places[ways[1]] <= places[block] < places[ways[0]]:
                ways, condition = ways[::-1], machine.negate(condition)
            tail.append(machine.branch(condition, labels[ways[0]]))
        if ways and ways[-1] is not following:
            tail.append(machine.jump(labels[ways[-1]]))
        jumps[block] = tail
        loop_tops.update([each for each in ways if places[each] <= places[block] and not block.is_cold])

    innermost = _innermost(order, loop_tops)
    items: list[Item] = [Align(_FUNCTION_ALIGNMENT), Label(label), *frame.prologue]
    for block in order:
        if block in innermost:
            items.append(Align(_LOOP_ALIGNMENT))
        items += (Label(labels[block]), *code[block], *jumps[block])
    return items


def _exits_after_loops(blocks: Sequence[Block]) -> list[Block]:
    numbers = {block: number for number, block in enumerate(blocks)}
    order: list[Block] = []
    open_loops: list[tuple[Block, list[Block]]] = []  # each one's last block, and its exits so far
    for block in blocks:
        if block.loop_end:
            open_loops.append((block.loop_end, []))
        if not open_loops:
            order.append(block)
            continue
        last, exits = open_loops[-1]
        leaves = block is not last and all(numbers[each] > numbers[last] for each in block.successors)
        (exits if leaves else order).append(block)
        if block is last:
            order += open_loops.pop()[1]
    return order


def _innermost(order: Sequence[Block], loop_tops: set[Block]) -> set[Block]:
    """Those of `loop_tops` whose loops have no other inside."""
    tops = [block for block in order if block in loop_tops]
    return {top for top, after in zip(tops, [*tops[1:], None], strict=False) if not after or after.depth <= top.depth}


def _instructions(block: AllocatedBlock, frame: Frame, machine: Machine) -> list[Instruction]:
    def operand_at(location: Location) -> int | Mem:
        if isinstance(location, Stack):
            return Mem(machine.stack_pointer, frame.starts[location.area] + location.offset)
        return location

    def filled(step: Placed) -> Instruction:
        op = step.op
        where: dict[Any, Any] = dict(zip(op.uses + op.defs, (*step.uses, *step.defs), strict=True))
        if op.is_constrained:  # a value may be an operand as well as in a fixed register
            uses = zip(op.uses, step.uses, op.use_constraints, strict=True)
            where |= {value: at for value, at, constraint in uses if isinstance(constraint, Role)}
        operands = []
        for operand in op.operands:
            kind = type(operand)
            if kind is Virtual:
                operand = where[operand]
                kind = type(operand)
            if kind is Stack:
                operand = operand_at(operand)
            elif kind is Mem and operand.label is None:
                operand = Mem(where.get(operand.base), operand.disp, where.get(operand.index), operand.scale)
            operands.append(operand)
        return Instruction(op.row, tuple(operands))

    code: list[Instruction] = []
    for step in block.steps:
        if isinstance(step, Move):
            code += machine.move(operand_at(step.to), operand_at(step.source), step.size)
        elif step.op.row == RETURN:
            code += frame.epilogue
        elif step.op.row != ENTRY:
            code.append(filled(step))
    return code
