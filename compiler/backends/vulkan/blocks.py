"""Cuts a structured function into trees of blocks, at chosen operations. All that need not be cut stays structured."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from ...ir.nodes import Function, Op
from ...ir.operations import TERMINATORS
from ...ir.types import Operand, Value

MAX_TREE_DEPTH = 24


@dataclass(eq=False)
class Block:
    """`ops` ends in a terminator only if that is `fail` or `unreachable`; otherwise `exit` says where control goes."""

    params: tuple[Value, ...] = ()  # set by a Jump, or by the Call of which this is the callee's first block
    returned: tuple[Value, ...] = ()  # set by the Call that comes back to this block
    ops: list[Op] = field(default_factory=list)
    exit: "Jump | Branch | Call | Return | None" = None
    depth: int = 0  # in its tree; only a root is the target of a Jump or a Call

    def tree(self) -> "Iterator[Block]":
        yield self
        if isinstance(self.exit, Branch):
            yield from self.exit.then.tree()
            yield from self.exit.otherwise.tree()


@dataclass(frozen=True)
class Jump:
    args: tuple[Operand, ...]
    target: Block


@dataclass(frozen=True)
class Branch:
    args: tuple[Operand, ...]  # the condition
    then: Block
    otherwise: Block


@dataclass(frozen=True)
class Call:
    args: tuple[Operand, ...]
    callee: str
    after: Block


@dataclass(frozen=True)
class Return:
    args: tuple[Operand, ...]


def cut_into_blocks(function: Function, must_cut: Callable[[Op], bool], tree_depth: int) -> list[Block]:
    """The roots in the order of the text, starting with the entry.

    `must_cut` picks calls, branches and loops. Whatever encloses one is cut too, and so is any operation that control
    can leave by `return`, or by `break` or `continue` to a loop that is cut. No tree is deeper than `tree_depth`.
    """
    enclosing: set[int] = set()
    leaves: dict[int, set[str]] = {}

    def survey(op: Op) -> set[str]:
        ways = {op.name} & {"return", "break", "continue"}
        inner = [each for region in op.regions for each in region.ops]
        for each in inner:
            ways |= survey(each)
        if must_cut(op) or any(id(each) in enclosing for each in inner):
            enclosing.add(id(op))
        leaves[id(op)] = ways & {"return"} if op.name == "loop" else ways
        return leaves[id(op)]

    for op in function.body.ops:
        survey(op)
    cutter = _Cutter(lambda op: id(op) in enclosing or bool(leaves[id(op)]), tree_depth)
    cutter.region(cutter.begin(Block(function.params)), function.body.ops, {"return": None})
    return cutter.roots


# Where `yield`, `continue` and `break` go. None stands for returning their operands.
_Targets = dict[str, Block | None]


class _Cutter:
    def __init__(self, is_cut: Callable[[Op], bool], tree_depth: int) -> None:
        self.tree_depth = tree_depth
        self.is_cut = is_cut
        self.roots: list[Block] = []

    def begin(self, root: Block) -> Block:
        self.roots.append(root)
        return root

    def region(self, block: Block, ops: Sequence[Op], targets: _Targets) -> Block:
        """Adds `ops` to `block`, and returns the block in which they end."""
        for position, op in enumerate(ops):
            if op.name in targets:
                target = targets[op.name]
                block.exit = Jump(op.args, target) if target else Return(op.args)
            elif op.name in TERMINATORS or not self.is_cut(op):
                block.ops.append(op)
            elif (
                op.name == "if" and position == len(ops) - 2 and ops[-1].name in targets and ops[-1].args == op.results
            ):
                # The results are only passed on, so the arms can go straight there.
                self.branch(block, op, {**targets, "yield": targets[ops[-1].name]})
                break
            else:
                block = self.cut(block, op, targets)
        return block

    def cut(self, block: Block, op: Op, targets: _Targets) -> Block:
        """Ends `block` with `op`, and returns the block that follows it."""
        after = Block(returned=op.results) if op.name == "call" else Block(op.results)
        if op.name == "call":
            block.exit = Call(op.args, op.attr, after)
        elif op.name == "loop":
            (body,) = op.regions
            header = self.begin(Block(body.params))
            block.exit = Jump(op.args, header)
            self.region(header, body.ops, {"continue": header, "break": after, "return": None})
        elif not op.results and [region.ops[-1].name for region in op.regions].count("yield") == 1:
            # An early exit: what follows it belongs to the one arm that stays.
            for arm, region in zip(self.arms(block, op), op.regions, strict=True):
                stays = region.ops[-1].name == "yield"
                last = self.region(arm, region.ops[:-1] if stays else region.ops, targets)
                after = last if stays else after
            return after
        else:
            self.branch(block, op, {**targets, "yield": after})
        return self.begin(after)

    def branch(self, block: Block, op: Op, targets: _Targets) -> None:
        for arm, region in zip(self.arms(block, op), op.regions, strict=True):
            self.region(arm, region.ops, targets)

    def arms(self, block: Block, op: Op) -> Iterator[Block]:
        """Ends `block` with a branch, and gives the block in which to start each arm."""
        arms = Block(depth=block.depth + 1), Block(depth=block.depth + 1)
        block.exit = Branch(op.args, *arms)
        for arm in arms:
            if arm.depth < self.tree_depth:
                yield arm
            else:
                arm.exit = Jump((), self.begin(Block()))
                yield arm.exit.target
