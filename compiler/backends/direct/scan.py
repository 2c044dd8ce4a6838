"""Linear-scan register allocation, in the second-chance form of Traub, Holloway and Smith.

Go through the code once, in order, and keep a table of which value is in which register. A definition takes a free
register, and the end of an interval gives one back. When none is free, evict the value with the lowest spill weight.
That splits its interval: it lives on the stack until its next use, where it gets a second chance at a register.

A value never changes, so it is stored only once, straight after its definition, and an eviction costs no instruction.

Control flow does not follow the order of the code. So each block starts from the table that one of its predecessors
ended with, and every jump ends in a parallel move, from its own table to the one that its target starts with.

A loop must not pay in each iteration for a choice that was made before it. Its header therefore starts afresh: the
loop's own values need so many registers, and the rest go to the values from outside that it uses most.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Sequence, Set
from typing import NamedTuple

from .intervals import ITERATIONS, Intervals, Loop, fixed_registers
from .mir import (
    GENERAL,
    VECTOR,
    AllocatedBlock,
    Allocation,
    Block,
    Location,
    Move,
    Op,
    Placed,
    Procedure,
    Registers,
    Role,
    Stack,
    Virtual,
)
from .moves import Copy, sequence_moves

Table = dict[Virtual, int]  # the register of each value that is in one
_LARGEST_VALUE = 32
_NO_REGISTERS = frozenset[int]()


class _Exit(NamedTuple):
    """How a block ended."""

    table: Table
    args: Sequence[Virtual]
    steps: list[Placed | Move]
    is_cold: bool


def allocate(procedure: Procedure, intervals: Intervals, registers: Registers) -> Allocation:
    scan = _Scan(intervals, registers)
    blocks = [scan.block(block) for block in procedure.blocks]
    if scan.evicted:
        blocks = [scan.with_stores(block) for block in blocks]
    return Allocation(procedure, blocks, scan.spill_bytes, sorted(scan.written & registers.callee_saved))


class _Scan:
    def __init__(self, intervals: Intervals, registers: Registers) -> None:
        self.intervals, self.positions, self.registers = intervals, intervals.positions, registers
        self.ends = self.interval_ends = {value: at[-1] for value, at in self.positions.items()}
        self.table: Table = {}
        self.holders: dict[int, Virtual] = {}  # the table, the other way round
        self.written: set[int] = set()
        self.chosen: dict[int | Virtual, int] = {}  # the register of each parameter that is some value's hint
        self.slots: dict[Virtual, Stack] = {}  # a live value that is in no register has one
        self.evicted: set[Virtual] = set()
        self.spill_bytes = 0
        self.spare: Stack | None = None
        self.arrivals: defaultdict[Block, list[_Exit]] = defaultdict(list)
        self.entries: dict[Block, tuple[Table, Sequence[Location]]] = {}
        self.depths: list[int] = []  # at each position so far
        self.steps: list[Placed | Move] = []
        self.here = 0
        for block in intervals.starts:
            self.depths += [block.depth] * (len(block.ops) + 2)

    # Blocks and edges

    def block(self, block: Block) -> AllocatedBlock:
        self.here, self.steps = self.intervals.starts[block], []
        self.ends = self.interval_ends
        params = self.enter(block, self.arrivals.pop(block, ()))
        if not block.successors:
            self.end_intervals_in(block)
        self.release(block.params)
        for op in block.ops:
            self.here += 1
            self.instruction(op)
        leaving = _Exit(self.table, block.args, self.steps, block.is_cold)
        for successor in block.successors:
            if successor in self.entries:
                self.resolve(leaving, successor)
            else:
                self.arrivals[successor].append(leaving)
        return AllocatedBlock(block, params, self.steps)

    def end_intervals_in(self, block: Block) -> None:
        """In a block that leaves the function, nothing is live after its last use there."""
        self.ends = dict.fromkeys(self.table, self.here)
        for position, op in enumerate(block.ops, self.here + 1):
            self.ends.update(dict.fromkeys(op.defs + op.uses, position))
        self.release(list(self.table))

    def enter(self, block: Block, arrivals: Sequence[_Exit]) -> Sequence[Location]:
        """Choose the table that the block starts with, and return the locations of its parameters."""
        if not arrivals:
            return ()
        before, args, *_ = max(arrivals, key=lambda each: (not each.is_cold, len(each.table)))
        positions, ends, here = self.positions, self.ends, self.here
        live = {value: register for value, register in before.items() if ends[value] > here}
        loop = self.intervals.loops.get(block)
        self.table = {} if loop else live
        self.holders = {register: value for value, register in self.table.items()}
        if len(arrivals) == 1 and not (loop or block.params):
            return ()

        wishes = {param: before.get(arg) for param, arg in zip(block.params, args, strict=True)}
        kept = {value: live.get(value) for value in self.worth_keeping(loop, live)} if loop else {}
        wished = {*wishes.values(), *kept.values()}
        for param, wish in wishes.items():
            if not self.grant(param, None if wish in kept.values() else wish, wished) and not self.assign_free(param):
                self.slots[param] = self.new_slot(param.size)
        for value, wish in kept.items():
            self.grant(value, wish, wished)
        for value in live:
            if value not in self.table:
                self.give_slot(value)

        params = [self.location(param) for param in block.params]
        self.chosen.update({param: self.table[param] for param in block.params if param in self.table})
        self.entries[block] = {value: at for value, at in self.table.items() if positions[value][0] < here}, params
        for arrival in arrivals:
            self.resolve(arrival, block)
        return params

    def grant(self, value: Virtual, wish: int | None, wished: Set[int | None]) -> bool:
        """Give `value` a register that it can keep, if any is free: `wish`, or else one that no other value is in."""
        blocked = self.blocked_for(value)
        if wish is not None and wish not in self.holders and wish not in blocked:
            self.assign(value, wish)
            return True
        return self.assign_free(value, blocked | wished) or self.assign_free(value, blocked)

    def worth_keeping(self, loop: Loop, live: Table) -> list[Virtual]:
        """The values from outside a loop that should be in registers while it runs, the heaviest first."""
        ranked = sorted(dict.fromkeys([*live, *loop.weights]), key=loop.weights.__getitem__, reverse=True)
        kept: list[Virtual] = []
        for bank in (GENERAL, VECTOR):
            room = max(len(self.registers.allocatable[bank]) - loop.pressure[bank], 0)
            kept += [value for value in ranked if value.bank == bank][:room]
        return kept

    def resolve(self, leaving: _Exit, target: Block) -> None:
        """End a block with the moves that take its table to the one that `target` starts with."""
        (wanted, params), table, slots = self.entries[target], leaving.table, self.slots
        goals = [*wanted.items(), *zip(leaving.args, params, strict=True)]
        copies = [(to, table[value] if value in table else slots[value], value) for value, to in goals]
        leaving.steps.extend(self.sequenced(copies))

    def sequenced(self, copies: Sequence[Copy]) -> list[Move]:
        return sequence_moves(copies, self.registers.scratch, self.spare_slot)

    # Instructions

    def instruction(self, op: Op) -> None:
        taken = fixed_registers(op) if op.is_constrained else _NO_REGISTERS
        vacated = self.vacate(op, taken) if taken else {}
        for index, value in enumerate(op.uses):
            if value not in self.table and op.use_constraints[index] is Role.REGISTER:
                self.steps.append(Move(self.take(value, self.busy(op, taken)), self.slots[value], value.size))
        uses = self.fill_fixed(op, vacated) if op.is_constrained else list(map(self.location, op.uses))
        if uses and op.use_constraints[0] is Role.TIED:
            uses[0] = self.tie(op, uses[0], taken)
            defs = uses[:1]
        else:
            self.release(op.uses)
            defs = [self.put(*each) for each in zip(op.defs, op.def_locations, strict=True)] if op.def_locations else []
            defs = defs or [self.take(value, taken) for value in op.defs]
        self.steps.append(Placed(op, defs, uses))
        self.release(op.defs)

    def busy(self, op: Op, taken: frozenset[int]) -> frozenset[int]:
        """The registers that `op` takes or reads."""
        return taken.union([self.table[value] for value in op.uses if value in self.table])

    def vacate(self, op: Op, taken: frozenset[int]) -> Table:
        """Move whatever is still needed out of the registers that `op` takes. Return what they held, and still hold."""
        vacated: Table = {}
        uses = list(zip(op.uses, op.use_constraints, strict=True))
        flexible = {value for value, constraint in uses if isinstance(constraint, Role)}
        for value, register in list(self.table.items()):
            is_only_read = (value, register) in uses and register not in (*op.clobbers, *op.def_locations)
            if register not in taken or is_only_read:
                continue
            vacated[self.holders.pop(register)] = self.table.pop(value)
            if self.ends[value] > self.here or value in flexible:
                if self.assign_free(value, taken):
                    self.steps.append(Move(self.table[value], register, value.size))
                else:
                    self.give_slot(value)
        return vacated

    def fill_fixed(self, op: Op, vacated: Table) -> list[Location]:
        """Move each use that has a fixed location there, and return the locations of all the uses."""
        uses = list(zip(op.uses, op.use_constraints, strict=True))
        fixed = [(value, to) for value, to in uses if not isinstance(to, Role)]
        sources = [vacated[value] if value in vacated else self.location(value) for value, _ in fixed]
        self.steps += self.sequenced([(to, at, value) for (value, to), at in zip(fixed, sources, strict=True)])
        return [self.location(value) if isinstance(to, Role) else to for value, to in uses]

    def tie(self, op: Op, source: Location, taken: frozenset[int]) -> int:
        """Give the definition a register that holds the tied use, which is in `source`, and return it."""
        value, result = op.uses[0], op.defs[0]
        if type(source) is int and self.ends[value] == self.here:
            self.release(op.uses)
            return self.assign(result, source)
        register = self.take(result, self.busy(op, taken))
        self.steps.append(Move(register, source, value.size))
        self.release(op.uses)
        return register

    # Registers

    def assign(self, value: Virtual, register: int) -> int:
        self.table[value], self.holders[register] = register, value
        self.written.add(register)
        return register

    def put(self, value: Virtual, location: Location) -> Location:
        if isinstance(location, Stack):
            self.slots[value] = location
        else:
            self.assign(value, location)
        return location

    def release(self, values: Sequence[Virtual]) -> None:
        """Free the register of each value whose interval ends here."""
        for value in values:
            if value in self.table and self.ends[value] == self.here:
                del self.holders[self.table.pop(value)]

    def blocked_for(self, value: Virtual) -> set[int]:
        """The registers from which some later instruction would drive `value` out."""
        blocked: set[int] = set()
        end = self.ends[value]
        for registers, positions in self.intervals.blocked.items():
            following = bisect_right(positions, self.here)
            if following < len(positions) and positions[following] < end:
                blocked |= registers
        return blocked

    def assign_free(self, value: Virtual, barred: Collection[int | None] = ()) -> bool:
        """Give `value` the best free register that is not `barred`, and return whether there was one."""
        holders, hint = self.holders, self.intervals.hints.get(value, value)
        free = [each for each in self.registers.allocatable[value.bank] if each not in holders and each not in barred]
        if not free:
            return False
        if blocked := self.blocked_for(value):
            free = [each for each in free if each not in blocked] or free
        wish = hint if isinstance(hint, int) else self.chosen.get(hint)
        self.chosen.setdefault(hint, self.assign(value, wish if wish is not None and wish in free else free[0]))
        return True

    def take(self, value: Virtual, barred: Collection[int]) -> int:
        """Give `value` a register that is not `barred`, by eviction if need be, and return it."""
        if self.assign_free(value, barred):
            return self.table[value]
        held = [self.holders[each] for each in self.registers.allocatable[value.bank] if each not in barred]
        victim = min(held, key=self.spill_weight)
        self.give_slot(victim)
        return self.assign(value, self.table.pop(victim))

    def spill_weight(self, value: Virtual) -> float:
        """The cost of evicting `value` for the room that it makes: how often its reload runs, over how far off."""
        positions = self.positions[value]
        following = positions[min(bisect_right(positions, self.here), len(positions) - 1)]
        loops_left = max(self.depths[self.here] - self.depths[following - 1], 0)
        return ITERATIONS**-loops_left / max(following - self.here, 1)

    # The stack

    def location(self, value: Virtual) -> Location:
        return self.table[value] if value in self.table else self.slots[value]

    def new_slot(self, size: int) -> Stack:
        offset = self.spill_bytes + -self.spill_bytes % size
        self.spill_bytes = offset + size
        return Stack("spill", offset)

    def spare_slot(self) -> Stack:
        self.spare = self.spare or self.new_slot(_LARGEST_VALUE)
        return self.spare

    def give_slot(self, value: Virtual) -> None:
        if value not in self.slots:
            self.slots[value] = self.new_slot(value.size)
            self.evicted.add(value)

    def with_stores(self, allocated: AllocatedBlock) -> AllocatedBlock:
        """The block with a store after the definition of each value that was ever evicted."""

        def stores(values: Sequence[Virtual], locations: Sequence[Location]) -> list[Placed | Move]:
            pairs = zip(values, locations, strict=True)
            return [Move(self.slots[value], at, value.size) for value, at in pairs if value in self.evicted]

        steps = stores(allocated.block.params, allocated.params)
        for step in allocated.steps:
            steps.append(step)
            if type(step) is Placed and not self.evicted.isdisjoint(step.op.defs):
                steps += stores(step.op.defs, step.defs)
        return allocated._replace(steps=steps)
