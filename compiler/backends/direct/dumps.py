"""The machine IR as text: after selection, with its live intervals, and after allocation."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .assembly import Mem
from .intervals import Intervals
from .machine import Machine
from .mir import VECTOR, Allocation, Block, Location, Move, Op, Role, Stack, Virtual


class _Names:
    """Spells the values, blocks and locations of one function."""

    def __init__(self, intervals: Intervals, machine: Machine) -> None:
        self.register_name = machine.register_name
        self.blocks = {block: f"b{number}" for number, block in enumerate(intervals.starts)}
        self.values = {
            value: f"{'v' if value.bank == VECTOR else 'g'}{number}" for number, value in enumerate(intervals.positions)
        }

    def location(self, location: Location) -> str:
        return f"[{location.area}+{location.offset}]" if isinstance(location, Stack) else self.register_name(location)

    def operand(self, operand: Any) -> str:
        if isinstance(operand, Mem):
            base, disp, index, scale, label = operand
            terms = [label, base and self.values[base], index and f"{self.values[index]}*{scale}", disp]
            return f"[{'+'.join(str(term) for term in terms if term)}]"
        return self.location(operand) if isinstance(operand, Stack) else self.values.get(operand) or str(operand)

    def placed(self, values: Sequence[Virtual], places: Sequence[Location | Role]) -> list[str]:
        """Each value, with its place if it has one that is worth showing."""
        notes = [
            ":tied" if at is Role.TIED else "" if isinstance(at, Role) else f":{self.location(at)}" for at in places
        ]
        return [self.values[value] + note for value, note in zip(values, notes or [""] * len(values), strict=True)]

    def instruction(self, op: Op, defs: Sequence[Location], uses: Sequence[Location | Role]) -> str:
        """Such as `g7 = add r64,rm64 (g7, [g2+8]) <- g5:tied, g2`."""
        written = f"{', '.join(self.placed(op.defs, defs))} = " if op.defs else ""
        operands = f" ({', '.join(map(self.operand, op.operands))})" if op.operands else ""
        return written + op.row + operands + (f" <- {', '.join(self.placed(op.uses, uses))}" if op.uses else "")

    def heading(self, block: Block, params: Sequence[Location] = ()) -> str:
        loop = f"  ; a loop, to {self.blocks[block.loop_end]}" if block.loop_end else ""
        return f"{self.blocks[block]}({', '.join(self.placed(block.params, params))}):{loop}"

    def ending(self, block: Block) -> list[str]:
        targets = [self.blocks[each] for each in block.successors]
        if len(targets) == 2:
            return [f"    if {block.condition} {targets[0]} else {targets[1]}"]
        return [f"    jump {each}({', '.join(self.placed(block.args, ()))})" for each in targets]


def _selected(intervals: Intervals, allocation: Allocation, names: _Names) -> Iterator[str]:
    for block, start in intervals.starts.items():
        yield f"{start:5} {names.heading(block)}"
        for position, op in enumerate(block.ops, start + 1):
            yield f"{position:5}     {names.instruction(op, op.def_locations, op.use_constraints)}"
        yield from (f"{start + len(block.ops) + 1:5} {line}" for line in names.ending(block))


def _intervals(intervals: Intervals, allocation: Allocation, names: _Names) -> Iterator[str]:
    for value, (start, *uses) in intervals.positions.items():
        hint = intervals.hints.get(value)
        wish = "" if hint is None else f", hint {names.location(hint) if isinstance(hint, int) else names.values[hint]}"
        yield f"{names.values[value]}: {start}..{max([start, *uses])}, uses {uses}{wish}"
    for header, loop in intervals.loops.items():
        weights = ", ".join(f"{names.values[value]} {weight}" for value, weight in loop.weights.items())
        yield f"loop {names.blocks[header]}: {loop.start}..{loop.end}, pressure {loop.pressure}, weights {weights}"


def _allocated(intervals: Intervals, allocation: Allocation, names: _Names) -> Iterator[str]:
    for block, params, steps in allocation.blocks:
        yield names.heading(block, params)
        for step in steps:
            if isinstance(step, Move):
                yield f"    move {names.location(step.to)} <- {names.location(step.source)}"
            else:
                yield f"    {names.instruction(*step)}"
        yield from names.ending(block)


STAGES: dict[str, Callable[[Intervals, Allocation, _Names], Iterator[str]]] = {
    "select": _selected,
    "intervals": _intervals,
    "allocate": _allocated,
}


def dump_function(stage: str, intervals: Intervals, allocation: Allocation, machine: Machine) -> str:
    lines = STAGES[stage](intervals, allocation, _Names(intervals, machine))
    return "\n".join([f"function {allocation.procedure.name}", *lines, ""])
