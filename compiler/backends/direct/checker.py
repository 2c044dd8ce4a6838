"""The allocation checker: proves that allocated code gives each use the value that the SSA meant.

It runs the code on symbols. Its state says, for each register and stack slot, which virtual registers it is sure to
hold. That is a set, since after a jump a block's parameter and the argument that it came from are the same bits.

- A definition makes its location hold that one virtual register. A clobber makes it hold none.
- A move copies a set, less any value that is wider than the move. A write to the stack empties whatever it overlaps.
- A jump renames: every location forgets the target's parameters, and one that held an argument gains its parameter.
- Where paths meet, a location holds only what it holds on all of them.

A use is right if its location's set has its virtual register. Blocks are run again until no state changes. The sets
only shrink, so this ends, and a use that is wrong on any round is wrong. Round a loop a value cannot be mistaken for
that of an earlier iteration, because the path from outside the loop does not have it.

The method is that of regalloc2's checker and of Erlang's `beam_validator`. It knows nothing of liveness or of how
registers were chosen, and takes nothing from the allocator but its result.
"""

from collections.abc import Sequence

from ...errors import InvalidIR
from .mir import ENTRY, AllocatedBlock, Allocation, Block, Location, Move, Op, Placed, Registers, Role, Stack, Virtual

STAGE = "allocation"
_WORD, _WIDEST = 8, 32
_REGISTER, _TIED = Role.REGISTER, Role.TIED

# A location that is not in it holds nothing. A `Stack` may be looked up as a plain pair, which is quicker to make.
_State = dict[int | tuple[str, int], frozenset[Virtual]]


class _Flaw(Exception):
    pass


def check_allocation(allocation: Allocation, registers: Registers) -> None:
    """Raise InvalidIR unless the allocated code computes what the procedure does."""
    procedure, checker = allocation.procedure, _Checker(allocation, registers)
    if [each.block for each in allocation.blocks] != list(procedure.blocks):
        raise InvalidIR(STAGE, f"in {procedure.name}, the blocks are not those that were selected")
    starts: dict[Block, _State] = {procedure.blocks[0]: {}}
    numbers = {block: number for number, block in enumerate(procedure.blocks)}
    changed, well_formed = {0}, set()
    while changed:
        # The earliest, so that a loop has settled before what follows it is run.
        changed.remove(number := min(changed))
        allocated = allocation.blocks[number]
        block = allocated.block
        try:
            if number not in well_formed:
                checker.check_form(allocated)
                well_formed.add(number)
            end = checker.run(allocated, dict(starts[block]))
        except _Flaw as flaw:
            raise InvalidIR(STAGE, f"in block {number} of {procedure.name}, {flaw}") from None
        for successor in block.successors:
            state = _renamed(end, block.args, successor.params)
            if successor in starts:
                state = _common(starts[successor], state)
            if state != starts.get(successor):
                starts[successor] = state
                changed.add(numbers[successor])


def _renamed(state: _State, args: Sequence[Virtual], params: Sequence[Virtual]) -> _State:
    if not params:
        return state
    pairs = list(zip(args, params, strict=True))
    involved = {*args, *params}
    return {
        location: held
        if involved.isdisjoint(held)
        else held.difference(params).union([param for arg, param in pairs if arg in held])
        for location, held in state.items()
    }


def _common(one: _State, other: _State) -> _State:
    return {
        at: both
        for at, held in one.items()
        if at in other and (both := held if held is other[at] else held & other[at])
    }


class _Checker:
    def __init__(self, allocation: Allocation, registers: Registers) -> None:
        procedure = allocation.procedure
        self.scratch = registers.scratch
        self.banks = [frozenset(each) for each in registers.allocatable]
        self.volatile = frozenset().union(*self.banks) - registers.callee_saved
        self.writable = self.volatile | {*registers.scratch} | (registers.callee_saved & {*allocation.saved})
        entry = procedure.blocks[0].ops[0]
        incoming = sum(isinstance(at, Stack) for at in entry.def_locations) if entry.row == ENTRY else 0
        self.sizes = {
            "spill": allocation.spill_bytes,
            "outgoing": procedure.outgoing_bytes,
            "incoming": _WORD * incoming,
        }

    # What does not depend on the state, and so is checked once

    def check_form(self, allocated: AllocatedBlock) -> None:
        if [step.op for step in allocated.steps if type(step) is Placed] != allocated.block.ops:
            raise _Flaw("the instructions are not those that were selected")
        for step in allocated.steps:
            if isinstance(step, Move):
                if type(step.to) is Stack and type(step.source) is Stack:
                    raise _Flaw(f"a move goes from {step.source} to {step.to}, which no instruction can do")
                self.check_write(step.to, step.size)
            else:
                self.check_operands(*step)

    def check_operands(self, op: Op, defs: Sequence[Location], uses: Sequence[Location]) -> None:
        if len(defs) != len(op.defs) or len(uses) != len(op.uses) or len(set(defs)) != len(defs):
            raise _Flaw(f"`{op.row}` does not have a location for each operand, and its own for each result")
        for index, value in enumerate(op.uses):
            wanted = op.use_constraints[index]
            if not self.obeys(value, uses[index], defs[0] if wanted is _TIED else wanted):
                raise _Flaw(f"`{op.row}` cannot read an operand from {_place(uses[index])}")
        for index, value in enumerate(op.defs):
            if not self.obeys(value, defs[index], op.def_locations[index] if op.def_locations else _REGISTER):
                raise _Flaw(f"`{op.row}` cannot put its result in {_place(defs[index])}")
            self.check_write(defs[index], value.size)

    def obeys(self, value: Virtual, at: Location, wanted: Role | Location) -> bool:
        if type(wanted) is not Role:
            return at == wanted
        return wanted is Role.ANY if isinstance(at, Stack) else at in self.banks[value.bank]

    def check_write(self, at: Location, size: int) -> None:
        if isinstance(at, Stack):
            if at.offset % _WORD or not 0 <= at.offset <= self.sizes.get(at.area, 0) - size:
                raise _Flaw(f"{size} bytes are written to {_place(at)}, which is outside that area")
        elif at not in self.writable:
            raise _Flaw(f"{_place(at)} is written, and the caller's value in it was not saved")

    # The run on symbols

    def run(self, allocated: AllocatedBlock, state: _State) -> _State:
        """The state at the block's end."""
        for step in allocated.steps:
            if isinstance(step, Move):
                to, source, size = step
                _write(to, size, frozenset([value for value in state.get(source, ()) if value.size <= size]), state)
            else:
                self.instruction(*step, state)
        return state

    def instruction(self, op: Op, defs: Sequence[Location], uses: Sequence[Location], state: _State) -> None:
        for index, value in enumerate(op.uses):
            if value not in state.get(uses[index], ()):
                raise _Flaw(f"`{op.row}` reads {_place(uses[index])}, which may not hold its operand")
        for register in self.scratch:
            state.pop(register, None)
        if op.clobbers:
            for register in op.clobbers:
                state.pop(register, None)
            if self.volatile <= op.clobbers:
                _call(state)
        for index, value in enumerate(op.defs):
            _write(defs[index], value.size, frozenset([value]), state)


def _write(at: Location, size: int, held: frozenset[Virtual], state: _State) -> None:
    if isinstance(at, Stack):
        area, start = at
        for offset in range(start - _WIDEST + _WORD, start + size, _WORD):
            for value in state.get(other := (area, offset), ()):
                if offset + value.size > start:
                    del state[other]
                    break
    state[at] = held


def _call(state: _State) -> None:
    """Forget what a callee may change besides the clobbers: its arguments, and all but 8 bytes of each register."""
    for at, held in list(state.items()):
        if at[0] == "outgoing" if isinstance(at, tuple) else any(value.size > _WORD for value in held):
            del state[at]


def _place(at: Location) -> str:
    return f"{at.area}+{at.offset}" if isinstance(at, Stack) else f"register {at}"
