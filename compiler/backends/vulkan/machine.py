"""Rebuilds a group of functions as one flat state machine, with their frames on an explicit stack.

Each tree of blocks becomes `if state == n: ...` in a single loop, so the code stays linear in size. A value that lives
from one tree to another is kept in the frame. A frame starts with the state to return to, then its function's results.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ...ir.builder import Builder
from ...ir.nodes import Failure, Function, Op, Region, walk
from ...ir.types import I32, PTR, U32, Operand, Value, const
from .blocks import MAX_TREE_DEPTH, Block, Branch, Call, Jump, Return, cut_into_blocks

_SLOT_BYTES = 8
_DONE = const(U32, 0)

Next = Sequence[Operand]  # the next state, and its frame


def as_machine(
    group: Sequence[Function],
    must_cut: Callable[[Op], bool],
    depth: int,
    too_deep: Failure | None = None,
    tree_depth: int = MAX_TREE_DEPTH,
) -> list[Function]:
    """The machine, and a function in place of each of `group` that starts it.

    `must_cut` has to pick every call within the group. There are `depth` frames; if that may be too few,
    `too_deep` is the failure of a call that needs more.
    """
    machine = _Machine(group, must_cut, depth, too_deep, tree_depth)
    return [machine.function(), *map(machine.starter, group)]


class _Machine:
    def __init__(
        self,
        group: Sequence[Function],
        must_cut: Callable[[Op], bool],
        depth: int,
        too_deep: Failure | None,
        tree_depth: int,
    ) -> None:
        self.name = f"{group[0].name}#machine"
        self.depth = depth
        self.too_deep = too_deep
        self.builder = Builder()
        bodies = {function.name: cut_into_blocks(function, must_cut, tree_depth) for function in group}
        self.entries = {name: blocks[0] for name, blocks in bodies.items()}
        blocks = [block for body in bodies.values() for block in body]
        self.states = {block: const(U32, number) for number, block in enumerate(blocks, 1)}
        self.imports = {block: _imports(block) for block in blocks}
        self.slots: dict[Operand, int] = {}
        self.allocations: dict[Value, int] = {}
        self.frame_bytes = max(self.lay_out(function, bodies[function.name]) for function in group)

    def lay_out(self, function: Function, blocks: list[Block]) -> int:
        size = _result_slot(len(function.results))
        for block in blocks:
            for value in (*block.params, *self.imports[block]):
                if value not in self.slots:
                    self.slots[value] = size
                    size += _SLOT_BYTES
            for op in (op for each in block.tree() for op in each.ops):
                if op.name == "alloc":
                    self.allocations[op.results[0]] = size
                    size += -(-op.attr // _SLOT_BYTES) * _SLOT_BYTES
        return size

    def at(self, frame: Operand, offset: int) -> Operand:
        return self.builder.offset(frame, const(I32, offset)) if offset else frame

    def pass_to(self, block: Block, frame: Operand, args: Sequence[Operand]) -> Operand:
        for param, arg in zip(block.params, args, strict=True):
            self.builder.store(self.at(frame, self.slots[param]), arg)
        return self.states[block]

    def starter(self, function: Function) -> Function:
        builder = self.builder

        def body(*params: Value) -> list[Operand]:
            stack = builder.op("alloc", PTR, attr=self.depth * self.frame_bytes)
            builder.store(stack, _DONE)
            builder.call(self.name, [self.pass_to(self.entries[function.name], stack, params), stack], ())
            return [builder.load(type_, self.at(stack, _result_slot(n))) for n, type_ in enumerate(function.results)]

        return replace(function, body=builder.region([param.type for param in function.params], body, "return"))

    def function(self) -> Function:
        builder = self.builder

        def body(first_state: Value, stack: Value) -> None:
            last_frame = self.at(stack, (self.depth - 1) * self.frame_bytes)

            def iteration(state: Operand, frame: Operand) -> Next:
                # No `else`: a jump forwards is taken in the same iteration, and some drivers limit those.
                for block, number in self.states.items():
                    state, frame = builder.if_(
                        builder.binary("eq", state, number),
                        partial(self.tree, block, frame, last_frame),
                        lambda state=state, frame=frame: (state, frame),
                    )
                builder.exit_if(builder.binary("eq", state, _DONE), "break")
                return state, frame

            builder.loop([first_state, stack], (), iteration)

        return Function(self.name, builder.region([U32, PTR], body, "return"), ())

    def tree(self, root: Block, frame: Operand, last_frame: Operand) -> Next | None:
        builder = self.builder
        local: dict[Operand, Operand] = {
            value: builder.load(value.type, self.at(frame, self.slots[value])) for value in self.imports[root]
        }
        for index, value in enumerate(root.returned):
            local[value] = builder.load(value.type, self.at(frame, self.frame_bytes + _result_slot(index)))

        def run(block: Block) -> Next | None:
            for op in block.ops:
                if op.name == "alloc":
                    local[op.results[0]] = self.at(frame, self.allocations[op.results[0]])
                else:
                    builder.ops.append(_renamed(op, local))
            exit_ = block.exit
            if exit_ is None:
                return None
            for value in (*block.returned, *(result for op in block.ops for result in op.results)):
                if value in self.slots:
                    builder.store(self.at(frame, self.slots[value]), local.get(value, value))
            args = [local.get(arg, arg) for arg in exit_.args]
            if not isinstance(exit_, Branch):
                return self.leave(exit_, args, frame, last_frame)
            arms = [builder.region((), partial(run, arm), "yield") for arm in (exit_.then, exit_.otherwise)]
            return builder.compound("if", args, (U32, PTR), *arms)

        return run(root)

    def leave(self, exit_: Jump | Call | Return, args: list[Operand], frame: Operand, last_frame: Operand) -> Next:
        builder = self.builder
        match exit_:
            case Jump():
                return self.pass_to(exit_.target, frame, args), frame
            case Call():
                if self.too_deep:
                    builder.exit_if(builder.binary("eq", frame, last_frame), "fail", attr=self.too_deep)
                callee_frame = self.at(frame, self.frame_bytes)
                builder.store(callee_frame, self.states[exit_.after])
                return self.pass_to(self.entries[exit_.callee], callee_frame, args), callee_frame
            case Return():
                for index, arg in enumerate(args):
                    builder.store(self.at(frame, _result_slot(index)), arg)
                return builder.load(U32, frame), self.at(frame, -self.frame_bytes)


def _result_slot(index: int) -> int:
    return _SLOT_BYTES * (1 + index)


def _imports(root: Block) -> list[Value]:
    """The values that a tree uses and does not compute, its parameters among them."""
    ops = [op for block in root.tree() for op in walk(Region((), tuple(block.ops)))]
    own = {*root.returned}
    own.update(result for op in ops for result in op.results)
    own.update(param for op in ops for region in op.regions for param in region.params)
    used = [arg for op in ops for arg in op.args] + [
        arg for block in root.tree() if block.exit for arg in block.exit.args
    ]
    return list(dict.fromkeys(arg for arg in used if isinstance(arg, Value) and arg not in own))


def _renamed(op: Op, names: dict[Operand, Operand]) -> Op:
    regions = tuple(
        [Region(inner.params, tuple([_renamed(each, names) for each in inner.ops])) for inner in op.regions]
    )
    return Op(op.name, tuple([names.get(arg, arg) for arg in op.args]), op.results, op.attr, regions)
