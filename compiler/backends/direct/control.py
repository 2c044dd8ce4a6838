"""From structured control flow to blocks. This walks a function backward, and hands each other operation to a selector.

Walking backward, the block that a terminator goes to has always been made already, except for a loop's header.
"""

from collections.abc import Callable, Sequence
from functools import partial

from ...ir.nodes import Function, Op, Region
from ...ir.operations import COMPARISONS, OPERATIONS, Effect
from ...ir.types import I64, Const, Operand, Value, zero
from ...passes.loops.shapes import COLD
from .mir import Block, Procedure
from .selection import Selector, has_loop_edge

# For `yield`, `break` and `continue`: starts the block that ends in one, given its arguments.
Exits = dict[str, Callable[[Sequence[Operand]], object]]

# An operation that must be emitted even if nothing uses its result. No load may be moved past one.
_ORDERED = frozenset(name for name, row in OPERATIONS.items() if row.effect > Effect.READS)


def select_function(function: Function, selector: Selector) -> Procedure:
    walk = _Walk(selector)
    walk.region(function.body, {})
    selector.enter(function.params)
    walk.flush()
    blocks = _reachable(walk.blocks[::-1])
    for block in blocks:
        block.ops.reverse()
    return Procedure(function.name, blocks, selector.local_bytes, selector.outgoing_bytes, selector.has_calls)


def _reachable(blocks: Sequence[Block]) -> list[Block]:
    """The blocks that control can reach, with the `loop_end` of each header set."""
    reached, passed = {blocks[0]}, dict[Block, None]()
    for block in blocks:
        if block in reached:
            passed[block] = None
            reached.update(block.successors)
            if block.successors and block.successors[0] in passed:
                block.successors[0].loop_end = block
    return list(passed)


class _Walk:
    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.blocks: list[Block] = []  # the last first, and so are the instructions of each
        self.shared: set[Block] = set()  # the blocks that more than one branch leads to
        self.depth = 0

    def start(self, successors: tuple[Block, ...] = (), args: Sequence[Operand] = (), condition: str = "") -> Block:
        """Start the block before the present one, with the instructions that its terminator needs."""
        virtuals = tuple([self.selector.register(arg) for arg in args])
        self.blocks.append(Block((), [], successors, virtuals, condition, self.depth, is_cold=self.selector.is_cold))
        self.flush()
        return self.blocks[-1]

    def flush(self) -> None:
        self.blocks[-1].ops += reversed(self.selector.emitted)
        self.selector.emitted.clear()

    def region(self, region: Region, exits: Exits) -> Block:
        """Add the region's blocks, and return the first."""
        selector, ops = self.selector, region.ops
        index = len(ops)
        while index:
            index -= 1
            op = ops[index]
            if op.name in _ORDERED:
                selector.loads = _loads_before(ops, index)
            elif op.results[0] not in selector.virtuals:
                continue
            match op.name:
                case "if":
                    index = self.conditional(ops, index, exits)
                case "loop":
                    self.loop(op)
                case "yield" | "break" | "continue":
                    exits[op.name](op.args)
                case "return":
                    selector.leave(op.args)
                    self.start()
                case "unreachable":
                    selector.trap()
                    self.start()
                case _:
                    selector.operation(op)
                    self.flush()
        return self.blocks[-1]

    def join(self, results: Sequence[Value]) -> Callable[[Sequence[Operand]], Block]:
        """Make the results that are used the present block's parameters, and return the way to jump there."""
        after, virtuals = self.blocks[-1], self.selector.virtuals
        used = [index for index, result in enumerate(results) if result in virtuals]
        after.params = tuple([virtuals[results[index]] for index in used])
        return lambda args: self.start((after,), [args[index] for index in used])

    def loop(self, op: Op) -> None:
        selector, (body,) = self.selector, op.regions
        outer, depth, loads = selector.loop, self.depth, selector.loads
        if has_loop_edge(op):
            selector.loop, self.depth = op, depth + 1
        header = Block(depth=self.depth, is_cold=selector.is_cold)
        first = self.region(body, {"break": self.join(op.results), "continue": partial(self.start, (header,))})
        header.params = tuple([selector.register(param) for param in body.params])
        header.ops, header.successors = first.ops, first.successors
        header.args, header.condition = first.args, first.condition
        self.blocks[-1] = header
        if selector.loop is op:
            selector.make_hoisted()
        selector.loop, self.depth, selector.loads = outer, depth, loads
        self.start((header,), op.args)

    def conditional(self, ops: Sequence[Op], index: int, exits: Exits) -> int:
        """Add the `if` at `index`, and any just before it that only compute its condition. Return the first's index."""
        op, after, selector = ops[index], self.blocks[-1], self.selector
        leaves = [arm.ops[-1].name != "yield" for arm in op.regions]
        inner = exits | {"yield": self.join(op.results)}
        arms, was_cold = [after, after], selector.is_cold
        # An arm that only hands values on is put first, so that their intervals can end in the other.
        for side in (0, 1) if len(op.regions[1].ops) == 1 else (1, 0):
            if not (leaves[1 - side] and op.regions[side].ops == (Op("yield"),)):
                selector.is_cold = was_cold or (side == 0 and op.attr == COLD)
                arms[side] = self.region(op.regions[side], inner)
        selector.is_cold = was_cold
        then, otherwise = arms
        # Beside a call, a wrong guess costs little.
        is_predictable = any(leaves) or any(each.name == "call" for each in op.regions[0].ops)

        # As in `while a and b`: where an arm would yield the condition, it branches instead.
        while index and self.only_decides(ops[index - 1], op):
            index, op = index - 1, ops[index - 1]
            self.shared.update((then, otherwise))
            inner = exits | {"yield": partial(self.decide, then, otherwise, is_predictable)}
            otherwise = self.region(op.regions[1], inner)
            then = self.region(op.regions[0], inner)
        selector.loads = _loads_before(ops, index)
        self.decide(then, otherwise, is_predictable, op.args)
        return index

    def only_decides(self, earlier: Op, op: Op) -> bool:
        return earlier.name == "if" and earlier.results == op.args and self.selector.use_counts[op.args[0]] == 1

    def tests_bounds(self, condition: Operand) -> bool:
        """Whether it starts with a test of an integer against 0, as `0 <= i < n` and `i == 0 or j == 0` do."""
        parts = self.selector.source(condition, "and") or self.selector.source(condition, "or")
        while parts and (test := self.selector.made.get(parts[0])):
            if test.name not in ("and", "or"):
                return test.name in COMPARISONS and zero(I64) in test.args
            parts = test.args
        return False

    def decide(self, then: Block, otherwise: Block, is_predictable: bool, args: Sequence[Operand]) -> Block:
        """Start a block that branches on the one of `args`. If `is_predictable`, `and` and `or` take two jumps."""
        selector, (condition,) = self.selector, args
        if type(condition) is Const and then in self.shared and otherwise in self.shared:
            return self.start((then if condition.bits else otherwise,))
        may_part = (is_predictable or self.tests_bounds(condition)) and selector.use_counts[condition] == 1
        if may_part and (parts := selector.source(condition, "and")):
            self.shared.add(otherwise)
            return self.decide(self.decide(then, otherwise, True, parts[1:]), otherwise, True, parts[:1])
        if may_part and (parts := selector.source(condition, "or")):
            self.shared.add(then)
            return self.decide(then, self.decide(then, otherwise, True, parts[1:]), True, parts[:1])
        ways = tuple([self.start((way,)) if way in self.shared else way for way in (otherwise, then)])
        return self.start(ways[::-1], condition=selector.flags(condition))


def _loads_before(ops: Sequence[Op], index: int) -> set[Operand]:
    """The results of the loads between the operation at `index` and the ordered one before it."""
    loads: set[Operand] = set()
    while index and (op := ops[index := index - 1]).name not in _ORDERED:
        if op.name == "load":
            loads.add(op.results[0])
    return loads
