"""Turns a workgroup kernel that is in lockstep into a function that runs a whole launch on one thread.

The kernel is cut at its collectives into *segments*, and each segment becomes a loop over the group's invocations. The
branches and loops round the collectives are uniform, so they stay outside those loops, and run once for the group. A
value is then in one of three places:

- *common*: it is computed once for the group, as an ordinary value;
- *recomputed*: it is a little arithmetic on ids and common values, which each segment that uses it does again;
- *stored*: any other that outlives its segment has an array in the launch block, with an element for each invocation.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from ... import limits
from ...frontend.exits import emit_in_loop, escapes
from ...frontend.ssa import Variable, promote_variables
from ...ir.builder import Builder
from ...ir.exports import Export
from ...ir.nodes import Function, Module, Op, Region, reachable, walk
from ...ir.operations import COLLECTIVES, COMPARISONS, OPERATIONS, TERMINATORS, Effect
from ...ir.rewrite import copy_ops, rewrite
from ...ir.types import BOOL, FALSE, I64, PTR, Const, Operand, Type, Value, const, zero
from ...ir.workgroups import Id, Workgroup
from .block import PAST_LIMITS, Header, records_end
from .expand import expand_for_one_thread
from .lockstep import DIVERGENCE
from .subgroups import Cells, plain_loop, run_subgroups
from .uniformity import Uniformity, is_own_id, varying_functions

_LONGEST_RECOMPUTATION = 16  # in operations
_CHEAP = frozenset(
    {"add", "sub", "mul", "and", "or", "xor", "lshift", "rshift", "select", "cast", "offset", *COMPARISONS}
)
_CACHE_LINE = 64  # between arrays, so that one invocation's elements do not all compete for one set of the cache

_Move = tuple[Operand, Operand]  # a stored value, and what it becomes
_Receivers = Mapping[str, Sequence[Operand]]  # the values that take each terminator's operands


def serialize(module: Module) -> Module:
    """The module with the function of `Export.as_function` in place of each workgroup kernel's core."""
    kernels = {export.core: export for export in module.exports if export.workgroup}
    if not kernels:
        return module
    functions = dict(module.functions)
    for export in kernels.values():
        functions |= _serialize_kernel(export, module.functions)
    roots = [export.as_function.core for export in module.exports]
    return replace(module, functions=reachable(functions, roots))


def _serialize_kernel(export: Export, functions: Mapping[str, Function]) -> dict[str, Function]:
    assert export.workgroup
    block = Value(PTR)
    core, helpers = expand_for_one_thread(functions, export.core, export.workgroup, block)
    uniformity = Uniformity(core, varying_functions(helpers))
    launch = _Serializer(core, export.workgroup, uniformity, block).function(export.as_function.core)
    return {**helpers, launch.name: launch}


def _within(ops: Sequence[Op]) -> Iterator[Op]:
    return walk(Region((), tuple(ops)))


def _uses(ops: Sequence[Op]) -> Counter[Operand]:
    return Counter(arg for op in _within(ops) for arg in op.args)


def _is_divergence(op: Op) -> bool:
    return op.name == "fail" and op.attr.kind == DIVERGENCE


def _is_for_group(op: Op) -> bool:
    """Whether the group must take `op` as one, given that no jump out of it is divergent."""
    return bool(escapes([op])) or any(each.name in COLLECTIVES or _is_divergence(each) for each in _within([op]))


def _touches_memory(ops: Sequence[Op]) -> bool:
    return any(OPERATIONS[op.name].touches_memory for op in _within(ops))


class _Serializer:
    def __init__(self, core: Function, workgroup: Workgroup, uniformity: Uniformity, block: Value) -> None:
        self.core, self.workgroup, self.uniformity, self.block = core, workgroup, uniformity, block
        self.builder = Builder()
        self.uses = _uses(core.body.ops)
        own_ids = [op.attr for op in walk(core.body) if op.name == "invocation" and is_own_id(op.attr)]
        self.axes = max((each.axis + 1 for each in own_ids if each.name == "local_id"), default=0)
        self.ids: dict[Id, Operand] = {}
        self.invocations: Operand = zero(I64)
        self.common: dict[Operand, Operand] = {param: param for param in (*core.params, block)}
        self.recomputed: dict[Operand, tuple[Op, int]] = {}  # each with the number of operations that it takes
        self.stored: dict[Operand, int] = {}  # each with its array's offset in the block
        self.used_bytes = 8 * records_end(workgroup)
        # Each invocation's local arrays lie together, after all else in the block.
        self.frame_offsets: dict[Operand, int] = {}
        self.frame_bytes = 0
        for op in core.body.ops:
            if op.name == "alloc":
                self.frame_offsets[op.results[0]] = self.frame_bytes
                self.frame_bytes += -(-op.attr // 8) * 8
        self.frames = Value(PTR)

    def function(self, name: str) -> Function:
        builder, length = self.builder, Value(I64)
        self.read_header()
        group_ids = [Value(I64) for _ in range(3)]
        self.ids |= {Id("group_id", axis): each for axis, each in enumerate(group_ids)}
        one_group = builder.region((), lambda: self.region(self.core.body, {"return": ()}), "unreachable")

        needed = builder.binary("mul", self.invocations, self.frame_bytes // 8)
        needed = builder.binary("add", needed, self.used_bytes // 8)
        too_short = builder.binary("lt", length, needed)
        builder.exit_if(too_short, "return", builder.binary("sub", zero(I64), needed))
        builder.append(Op("offset", (self.block, const(I64, self.used_bytes)), (self.frames,)))

        loops = builder.region((), lambda: emit_in_loop(builder, one_group.ops, lambda _: None, "continue"), "continue")
        for axis, counter in enumerate(group_ids):
            loop = Op("for", (zero(I64), self.ids[Id("num_groups", axis)]), (), None, (Region((counter,), loops.ops),))
            loops = Region((), (loop, Op("continue")))
        builder.append(loops.ops[0])
        builder.effect("return", zero(I64))
        body = promote_variables(Region((*self.core.params, self.block, length, Value(I64)), tuple(builder.ops)))
        return rewrite(Function(name, body, (I64,), exported=True), self.return_divergence, frozenset({"fail"}))

    def return_divergence(self, builder: Builder, op: Op) -> Sequence[Operand] | None:
        if not _is_divergence(op):
            return None
        builder.effect("return", const(I64, 1 + self.workgroup.divergences.index(op.attr.message)))
        return ()

    def read_header(self) -> None:
        builder = self.builder

        def field(position: int, least: int, most: int) -> Operand:
            value = builder.load(I64, builder.offset(self.block, const(I64, 8 * position)))
            is_outside = builder.binary("or", builder.binary("lt", value, least), self.exceeds(value, most))
            builder.exit_if(is_outside, "return", const(I64, PAST_LIMITS))
            # The mask changes nothing, but tells `bounds` that no id is negative.
            return builder.binary("and", value, (1 << most.bit_length()) - 1)

        self.invocations = const(I64, 1)
        for axis in range(3):
            self.ids[Id("num_groups", axis)] = field(Header.GROUPS + axis, 0, limits.GROUPS)
            self.ids[Id("local_size", axis)] = size = field(Header.SIZE + axis, 1, limits.CPU_INVOCATIONS)
            self.invocations = builder.binary("mul", self.invocations, size)
        builder.exit_if(self.exceeds(self.invocations, limits.CPU_INVOCATIONS), "return", const(I64, PAST_LIMITS))
        if self.workgroup.uses_subgroups:
            self.ids[Id("subgroup_size")] = size = field(Header.SUBGROUP_SIZE, 1, limits.SUBGROUP_SIZE)
            other_bits = builder.binary("and", size, builder.binary("sub", size, 1))
            builder.exit_if(builder.binary("ne", other_bits, 0), "return", const(I64, PAST_LIMITS))

    def exceeds(self, value: Operand, most: int) -> Operand:
        return self.builder.binary("lt", const(I64, most), value)

    def region(self, region: Region, receivers: _Receivers) -> None:
        """Emit, for the whole group, a region that all its invocations come to."""
        converged = self.uniformity.converged(region)
        segment: list[Op] = []
        is_past_barrier = False

        def extend(ops: Sequence[Op]) -> None:
            # A barrier orders only memory, so the segment before it may go on to the next access.
            nonlocal segment, is_past_barrier
            if is_past_barrier and _touches_memory(ops):
                self.segment(segment, ())
                segment, is_past_barrier = [], False
            segment += ops

        for op in region.ops[:converged]:
            if op.name in TERMINATORS:
                takers = receivers.get(op.name, ())
                self.segment(segment, self.moves(takers, op.args))
                self.builder.effect(op.name, *self.common_operands(takers, op.args), attr=op.attr)
                return
            if op.name == "barrier":
                is_past_barrier = is_past_barrier or _touches_memory(segment)
            elif _is_for_group(op):
                self.group_operation(op, segment, receivers)
                segment, is_past_barrier = [], False
            elif not self.place_outside(op):
                extend([op])
        # Each invocation may jump from another place, but all to the same one.
        tail = region.ops[converged:]
        (jump,) = escapes(tail)
        extend(tail)
        self.segment(segment, (), receivers[jump])
        self.builder.effect(jump)

    def place_outside(self, op: Op) -> bool:
        """Make the results of `op` common or recomputed, if they can be."""
        if op.name == "shared":
            self.common[op.results[0]] = self.builder.offset(self.block, const(I64, self.reserve(op.attr.size)))
        elif op.name == "invocation" and not is_own_id(op.attr):
            self.common[op.results[0]] = self.ids[op.attr]
        elif op.name in ("invocation", "alloc"):
            self.recomputed[op.results[0]] = op, 0
        elif self.is_common(op):
            self.builder.ops += copy_ops([op], self.common)
        elif size := self.recomputation(op):
            self.recomputed[op.results[0]] = op, size
        else:
            return False
        return True

    def is_common(self, op: Op) -> bool:
        """Whether `op` only computes, and only from common values."""
        ops = list(_within([op]))
        own = {result for each in ops for result in each.results}
        return all(
            (each.name in ("if", "yield") or OPERATIONS[each.name].effect is Effect.PURE)
            and all(type(arg) is Const or arg in self.common or arg in own for arg in each.args)
            for each in ops
        )

    def recomputation(self, op: Op) -> int | None:
        """How many operations it takes to compute `op` from ids and common values, if that is cheaper than a load."""
        varying = {arg for arg in op.args if type(arg) is not Const and arg not in self.common}
        if op.name not in _CHEAP or not varying <= self.recomputed.keys():
            return None
        size = 1 + sum(self.recomputed[arg][1] for arg in varying)
        return size if size <= _LONGEST_RECOMPUTATION else None

    def group_operation(self, op: Op, before: Sequence[Op], receivers: _Receivers) -> None:
        """Emit the segment `before`, and then a vote, a subgroup operation, or a branch or loop of the whole group."""
        if op.name == "vote":
            self.vote(op, before)
        elif op.name == "subgroup":
            copies = [Value(arg.type) for arg in op.args]
            args = [self.cells(each) for each in copies]
            self.segment(before, self.moves(copies, op.args))
            size = self.ids[Id("subgroup_size")]
            run_subgroups(self.builder, op.attr, args, self.cells(op.results[0]), self.invocations, size)
        else:
            self.compound(op, before, receivers)

    def vote(self, op: Op, before: Sequence[Op]) -> None:
        so_far, counting = Variable(BOOL), Builder()
        counting.effect("set", counting.binary("or", counting.op("get", BOOL, attr=so_far), op.args[0]), attr=so_far)
        self.builder.effect("set", FALSE, attr=so_far)
        self.segment([*before, *counting.ops], ())
        self.common[op.results[0]] = self.builder.op("get", BOOL, attr=so_far)

    def compound(self, op: Op, before: Sequence[Op], receivers: _Receivers) -> None:
        builder = self.builder
        controls = {"if": 1, "for": 2, "loop": 0}[op.name]
        params, inits = op.regions[0].params, op.args[controls:]
        carried = params[op.name == "for" :]
        # A counted loop's results are its last parameters, so each such pair must be in one place.
        for together in zip(carried, op.results, strict=True) if op.name == "for" else zip((*carried, *op.results)):
            if self.uniformity.varies(together):
                self.stored |= dict.fromkeys(together, self.reserve_cells(together[0].type))
        self.segment(before, self.moves(carried, inits))
        args = (*map(self.for_group, op.args[:controls]), *self.common_operands(carried, inits))
        params, results = (tuple(each for each in side if each not in self.stored) for side in (params, op.results))
        self.common.update((each, each) for each in (*params, *results))
        own = {"yield": op.results} if op.name == "if" else {"continue": carried, "break": op.results}
        regions = [builder.region((), partial(self.region, each, {**receivers, **own}), "yield") for each in op.regions]
        builder.append(Op(op.name, args, results, None, tuple(Region(params, each.ops) for each in regions)))

    def moves(self, takers: Sequence[Operand], operands: Sequence[Operand]) -> list[_Move]:
        return [(taker, operand) for taker, operand in zip(takers, operands, strict=True) if taker in self.stored]

    def common_operands(self, takers: Sequence[Operand], operands: Sequence[Operand]) -> list[Operand]:
        pairs = zip(takers, operands, strict=True)
        return [self.for_group(operand) for taker, operand in pairs if taker not in self.stored]

    def for_group(self, uniform: Operand) -> Operand:
        """A uniform operand, outside any segment. If each invocation has computed it, the first one's serves."""
        if uniform in self.stored:
            return self.cells(uniform).load(self.builder, zero(I64))
        return uniform if type(uniform) is Const else self.common[uniform]

    def segment(self, ops: Sequence[Op], moves: Sequence[_Move], jump_takers: Sequence[Operand] = ()) -> None:
        """Emit a loop in which each invocation runs `ops`, and then makes `moves` all at once."""
        builder, own_uses = self.builder, _uses(ops) + Counter(source for _, source in moves)
        moves = [(taker, source) for taker, source in moves if self.stored[taker] != self.stored.get(source)]
        if not ops and not moves:
            return

        def invocation(local_ids: Sequence[Operand], index: Operand) -> None:
            values: dict[Operand, Operand] = {}
            fetch = partial(self.fetch, values=values, local_ids=local_ids, index=index)

            def store(takers: Sequence[Operand], operands: Sequence[Operand]) -> None:
                for taker, operand in zip(takers, operands, strict=True):
                    self.cells(taker).store(builder, index, operand)

            def run() -> None:
                for op in ops:
                    for operand in _uses([op]):
                        fetch(operand)
                    builder.ops += copy_ops([op], values)
                    outliving = [each for each in op.results if self.uses[each] > own_uses[each]]
                    store(outliving, [values[each] for each in outliving])
                store([taker for taker, _ in moves], [fetch(source) for _, source in moves])

            body = builder.region((), run, "yield")
            emit_in_loop(builder, body.ops, lambda last: store(jump_takers, last.args), "continue")

        # Moves and predicated code make many small loops, which are not worth copying. A jump needs a `for`.
        is_minor = not ops or "vote" in self.core.operation_names
        self.for_each_invocation(invocation, is_plain=is_minor and not escapes(ops))

    def fetch(
        self, operand: Operand, values: dict[Operand, Operand], local_ids: Sequence[Operand], index: Operand
    ) -> Operand:
        """What stands for `operand` in a segment. One from outside the segment is added to `values`."""
        builder = self.builder
        if operand in values:
            return values[operand]
        if operand in self.common:
            values[operand] = self.common[operand]
        elif operand in self.stored:
            values[operand] = self.cells(operand).load(builder, index)
        elif operand in self.recomputed:
            op, _ = self.recomputed[operand]
            if op.name == "alloc":
                frame = builder.offset(self.frames, builder.binary("mul", index, self.frame_bytes))
                values[operand] = builder.offset(frame, const(I64, self.frame_offsets[operand]))
            elif op.attr == Id("subgroup_lane"):
                values[operand] = builder.binary("and", index, builder.binary("sub", self.ids[Id("subgroup_size")], 1))
            elif op.name == "invocation":
                values[operand] = local_ids[op.attr.axis]
            else:
                args = [self.fetch(arg, values, local_ids, index) for arg in op.args]
                values[operand] = builder.op(op.name, operand.type, *args, attr=op.attr)
        return values.get(operand, operand)

    def for_each_invocation(self, body: Callable[[Sequence[Operand], Operand], None], is_plain: bool) -> None:
        """Emit a loop for each axis whose id the kernel reads, inside one loop for all the other axes."""
        builder = self.builder
        extents = [self.ids[Id("local_size", axis)] for axis in range(3)]
        if others := extents[self.axes :]:
            extents[self.axes :] = [reduce(partial(builder.binary, "mul"), others)]

        def nest(outer_ids: Sequence[Operand], outer_index: Operand) -> None:
            if len(outer_ids) == len(extents):
                return body(outer_ids, outer_index)
            extent = extents[-1 - len(outer_ids)]
            first = builder.binary("mul", outer_index, extent)
            loop = partial(plain_loop, builder) if is_plain else partial(builder.for_, zero(I64))
            loop(extent, (), lambda at: nest([at, *outer_ids], builder.binary("add", first, at)))

        nest([], zero(I64))

    def cells(self, value: Operand) -> Cells:
        """The array of a stored value. Asking for it makes the value a stored one."""
        if value not in self.stored:
            self.stored[value] = self.reserve_cells(value.type)
        return Cells(value.type, self.builder.offset(self.block, const(I64, self.stored[value])))

    def reserve_cells(self, type_: Type) -> int:
        return self.reserve(limits.CPU_INVOCATIONS * type_.size + _CACHE_LINE)

    def reserve(self, size: int) -> int:
        self.used_bytes += size
        return self.used_bytes - size
