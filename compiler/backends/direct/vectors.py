"""Rewrites a legal `vector` function to work on several iterations at once. The result goes no further than selection.

1. Branches become masks: both arms run, a `select` picks each result, and loads and stores are masked.
2. Each value becomes a vector, with a lane for each iteration. The widest type in the loop decides how many lanes there
   are, so a narrower type fills only part of a register. A bool becomes an integer with all its bits set or clear.
3. A carried integer must be a sum, a minimum or the like, whose order does not matter. Each lane keeps one of its own,
   and they are combined after the loop.
4. An inner loop must have the same bounds in every lane, and touch no memory. Its counter stays a scalar.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Function, Op, Region, walk
from ...ir.operations import OPERATIONS
from ...ir.rewrite import substitute
from ...ir.types import BOOL, I32, I64, PTR, TRUE, U8, U32, Const, Operand, Type, Value, const, zero
from ...passes.loops.shapes import pruned, runs_to_end
from ..selection import key_of
from .intrinsics import Text
from .selection import COPIES, Rows, has_loop_edge, is_copy

_MASKS = {4: I32, 8: I64}
_SCALAR_ARGUMENTS = {"load": 1, "store": 1, "for": 2}  # an array, or bounds
MOST_LANES = 16  # of 32 bits each, in two vectors of AVX2
_LARGEST_DOUBLED = 16  # a body of up to this many operations is written out twice


class Lanes(Type):
    """A vector type. Its `bits` and `size` are those of one element, and a constant has the same bits in every lane."""

    __slots__ = ("count", "element")

    def __init__(self, element: Type, count: int) -> None:
        super().__init__(f"{element.name}x{count}", element.kind, element.bits)
        self.element, self.count = element, count

    def __reduce__(self) -> Any:
        return lanes_of, (self.element, self.count)


class Masked(NamedTuple):
    """The attribute of a load or a store whose last argument says which lanes it touches."""

    name: str = "masked"
    size: int = 0


class _NoVectorForm(Exception):
    pass


@cache
def lanes_of(element: Type, count: int) -> Lanes:
    return Lanes(element, count)


def is_vector_copy(op: Op) -> bool:
    """`is_copy`, for operations on vectors too."""
    if op.name not in COPIES or not isinstance(op.results[0].type, Lanes):
        return is_copy(op)
    source, result = op.args[0].type, op.results[0].type
    return op.name != "convert" or (source.is_integer and result.is_integer and source.size == result.size)


def vectorized(function: Function, vector_bytes: int, table: Rows) -> Function | None:
    """The function with its loop on vectors of that size, or None if that cannot be done with the rows of `table`."""
    loops = [op for op in function.body.ops if op.name == "loop"]
    if len(loops) != 1:
        return None
    builder = Builder()
    try:
        for op in function.body.ops:
            if op is loops[0]:
                _rewrite_loop(builder, op, vector_bytes)
            else:
                builder.ops.append(op)
    except _NoVectorForm:
        return None
    body = Region(function.params, tuple(builder.ops))
    for op in walk(body):
        is_on_lanes = any(isinstance(each.type, Lanes) for each in (*op.args, *op.results))
        needs_row = is_on_lanes and op.name not in ("loop", "break", "continue") and not is_vector_copy(op)
        if needs_row and key_of(op) not in table:
            return None
    return replace(function, body=body)


def _require(condition: object) -> None:
    if not condition:
        raise _NoVectorForm


class _Counted(NamedTuple):
    """The parts of a `loop` that was a `for`."""

    counter: Value
    stop: Operand
    carried: Sequence[Value]
    work: Sequence[Op]
    following: Sequence[Operand]  # what `work` hands to the next iteration
    leaving: Sequence[Operand]  # those of `carried` that are the loop's results


def _counted(loop: Op) -> _Counted:
    ((params, ops),) = loop.regions
    _require([op.name for op in (*ops[:2], ops[-1])] == ["le", "if", "continue"])
    (counter, *carried), (test, exit_, *work, last) = params, list(ops)
    leaving = exit_.regions[0].ops[0]
    _require(test.args[1] is counter and leaving.name == "break" and set(leaving.args) <= set(carried))
    _require(runs_to_end(Region((), (*work, last))))
    _require(any((op.name, op.args, op.results) == ("add", (counter, const(I64, 1)), last.args[:1]) for op in work))
    return _Counted(counter, test.args[0], carried, work, last.args[1:], leaving.args)


def _rewrite_loop(builder: Builder, loop: Op, vector_bytes: int) -> None:
    index, stop, sums, work, following, leaving = _counted(loop)
    flattener = _Flattener(Region((), tuple(work)), index)
    whole = pruned(flattener.straightened((), work, following))
    straight, following = whole.ops[:-1], whole.ops[-1].args
    has_loops = any(op.regions for op in straight)
    _require(not (has_loops and sums))
    reductions = [_reduction(straight, *pair, following) for pair in zip(sums, following, strict=True)]

    operands = [each for op in walk(whole) for each in (*op.args[_SCALAR_ARGUMENTS.get(op.name, 0) :], *op.results)]
    count = vector_bytes // max([4, *(each.type.size for each in operands)])
    widener = _Widener(builder, index, count)
    starts = [
        widener.vector(init if reduction in ("and", "or", "min", "max") else zero(init.type))
        for init, reduction in zip(loop.args[1:], reductions, strict=True)
    ]
    copies = 2 if has_loops or len(straight) <= _LARGEST_DOUBLED else 1
    inner = widener.inner

    def body(first: Operand, *carried: Operand) -> Sequence[Operand]:
        inner.exit_if(inner.binary("le", stop, first), "break", *carried)
        groups = [_Group(first, copy * count, {}) for copy in range(copies)]
        # An inner loop waits for its own results, so the groups go through it side by side.
        for together in [groups] if has_loops else [[group] for group in groups]:
            together[0].vectors.update(zip(sums, carried, strict=True))
            widener.sequence(straight, together)
            carried = tuple([widener.vector(each) for each in following])
        return [inner.binary("add", first, copies * count), *carried]

    lanes = inner.loop([loop.args[0], *starts], [each.type for each in starts], body)
    builder.ops += inner.ops
    totals: dict[Operand, Operand] = {
        param: _combine(builder, reduction, init, vector, count)
        for param, reduction, init, vector in zip(sums, reductions, loop.args[1:], lanes, strict=True)
    }
    builder.ops += [Op("opaque", (totals[arg],), (to,)) for arg, to in zip(leaving, loop.results, strict=True)]


class _Flattener:
    """Makes straight code of a loop's body.

    There a load or a store names the first element of its array. If it is under a branch, its last argument is the
    condition on which it happens.
    """

    def __init__(self, body: Region, index: Value) -> None:
        self.builder, self.index = Builder(), index
        self.made: dict[Operand, Op] = {op.results[0]: op for op in walk(body) if op.results}
        self.varying: set[Operand] = {index}  # and all that the body defines
        for op in walk(body):
            self.varying.update(op.results, *(region.params for region in op.regions))
        self.replaced: dict[Operand, Operand] = {}
        self.breaks: list[tuple[Operand | None, Sequence[Operand]]] = []
        self.always_touched = {(self.array(op), op.attr.size) for op in body.ops if op.name in ("load", "store")}

    def straightened(self, params: Sequence[Value], work: Sequence[Op], following: Sequence[Operand]) -> Region:
        """A loop's body that does `work` with no branch, and continues with `following`."""
        outer, self.builder = self.builder, Builder()
        self.sequence(work, None)
        self.builder.effect("continue", *(self.replaced.get(arg, arg) for arg in following))
        ops, self.builder = self.builder.ops, outer
        return Region(tuple(params), tuple(ops))

    def array(self, access: Op) -> Operand:
        """The first element of the array whose every element `access` touches in turn."""
        address = self.made.get(access.args[0])
        _require(address and address.name == "offset" and address.args[0] not in self.made)
        assert address
        scaling = self.made.get(address.args[1])
        factors = scaling.args if scaling and scaling.name == "mul" else (address.args[1], const(I64, 1))
        _require(factors == (self.index, const(I64, access.attr.size)))
        return address.args[0]

    def sequence(self, ops: Sequence[Op], mask: Operand | None) -> Sequence[Operand] | None:
        """Emit `ops` for the iterations in `mask`. Return the arguments of the `yield` that ends them, if one does."""
        for original in ops:
            op = substitute(original, self.replaced)
            match op.name:
                case "yield":
                    return op.args
                case "break":
                    self.breaks.append((mask, op.args))
                case "if":
                    self.branch(op, mask)
                case "loop" if has_loop_edge(op):
                    _require(mask is None and not self.breaks)
                    _require(self.varying.isdisjoint(original.args[:1]))
                    self.inner_loop(op)
                case "loop":
                    self.early_exits(op)
                case "load" | "store":
                    array = self.array(op)
                    is_safe = mask is None or (op.name == "load" and (array, op.attr.size) in self.always_touched)
                    self.builder.ops.append(op._replace(args=(array, *op.args[1:], *([] if is_safe else [mask]))))
                case "unreachable":
                    pass
                case _:
                    _require(op.results and not OPERATIONS[op.name].touches_memory)
                    self.builder.ops.append(op)
        return None

    def branch(self, op: Op, mask: Operand | None) -> None:
        builder, (condition,) = self.builder, op.args
        yielded, stores = [], []
        for arm, holds in zip(op.regions, (condition, builder.negate(condition)), strict=True):
            narrowed = builder.binary("and", mask, holds) if mask else holds
            yielded.append(self.sequence(arm.ops, narrowed))
            is_store = builder.ops[-1].name == "store" and builder.ops[-1].args[2:] == (narrowed,)
            stores += [builder.ops.pop()] if is_store else []
        arms = [args for args in yielded if args is not None]
        for result, *choices in zip(op.results, *arms, strict=False):
            self.replaced[result] = self.pick(condition, *choices) if len(choices) == 2 else choices[0]
        # The arms work on different iterations, so the store that ends one may wait for the other.
        if len(stores) == 2 and (stores[0].args[0], stores[0].attr) == (stores[1].args[0], stores[1].attr):
            value = self.pick(condition, stores[0].args[1], stores[1].args[1])
            stores = [stores[0]._replace(args=(stores[0].args[0], value, *([mask] if mask else [])))]
        builder.ops += stores

    def inner_loop(self, loop: Op) -> None:
        counter, stop, carried, work, following, leaving = _counted(loop)
        (start, *inits), (body,) = loop.args, loop.regions
        _require(stop not in self.varying)
        _require(not any(OPERATIONS[op.name].touches_memory for op in walk(body)))
        region = self.straightened((counter, *carried), work, following)
        results = self.builder.compound("for", (start, stop, *inits), [each.type for each in carried], region)
        self.replaced.update(zip(loop.results, [results[carried.index(each)] for each in leaving], strict=True))

    def early_exits(self, loop: Op) -> None:
        """A `loop` that never repeats holds a kernel with several returns. An iteration takes its first."""
        (body,) = loop.regions
        _require(not any(OPERATIONS[op.name].touches_memory for op in walk(body)))
        self.replaced.update(zip(body.params, loop.args, strict=True))
        outer, self.breaks = self.breaks, []
        self.sequence(body.ops, None)
        _require(self.breaks)
        results = self.breaks.pop()[1]
        for mask, args in reversed(self.breaks):
            results = [self.pick(mask or TRUE, *pair) for pair in zip(args, results, strict=True)]
        self.replaced.update(zip(loop.results, results, strict=True))
        self.breaks = outer

    def pick(self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand:
        if if_true.type is BOOL and if_false == zero(BOOL):
            return self.builder.binary("and", condition, if_true)
        return if_true if if_true == if_false else self.builder.select(condition, if_true, if_false)


def _reduction(ops: Sequence[Op], param: Value, following: Operand, all_following: Sequence[Operand]) -> str:
    """How the loop accumulates into `param`: by "add", "and", "or", "xor", "min" or "max"."""
    _require(param.type.is_integer)
    chain: set[Operand] = {param}
    tests: dict[Operand, tuple[Operand, ...]] = {}  # the comparisons of the chain, which only an extreme may use
    found: set[str] = set()
    for op in ops:
        linked = [arg in chain for arg in op.args]
        if op.name == "select" and op.args[0] in tests:
            lower, higher = tests[op.args[0]]
            _require(op.args[1:] in ((lower, higher), (higher, lower)))
            found.add("min" if op.args[1] == lower else "max")
        elif not tests.keys().isdisjoint(op.args):
            raise _NoVectorForm
        elif not any(linked):
            continue
        elif op.name in ("lt", "le") and sum(linked) == 1:
            tests[op.results[0]] = op.args
            continue
        elif op.name == "select":
            _require(linked == [False, True, True])
        else:
            _require(sum(linked) == 1 and (op.name in ("add", "and", "or", "xor") or (op.name == "sub" and linked[0])))
            found.add("add" if op.name == "sub" else op.name)
        chain.add(op.results[0])
    _require(len(found) == 1 and following in chain and sum(each in chain for each in all_following) == 1)
    return found.pop()


def _combine(builder: Builder, reduction: str, init: Operand, vector: Operand, count: int) -> Operand:
    """Emit the reduction of `init` and all the lanes of `vector`, which are read back from memory."""
    type_, total = init.type, init
    memory = builder.op("alloc", PTR, attr=count * type_.size)
    builder.effect("store", memory, vector, attr=type_)
    for lane in range(count):
        part = builder.load(type_, builder.offset(memory, const(I64, lane * type_.size)))
        if reduction in ("min", "max"):
            is_lower = builder.binary("lt", part, total)
            total = builder.select(is_lower, *((part, total) if reduction == "min" else (total, part)))
        else:
            total = builder.binary(reduction, total, part)
    return total


class _Group(NamedTuple):
    """One vector's worth of iterations, from `first + skipped`, and the vector of each value in them."""

    first: Operand
    skipped: int
    vectors: dict[Operand, Operand]


class _Widener:
    """Emits the vector form of straight code into `inner`, and what does not change in the loop into `before`."""

    def __init__(self, before: Builder, index: Value, count: int) -> None:
        self.before, self.inner, self.index, self.count = before, Builder(), index, count
        self.invariants: dict[Operand, Operand] = {}
        self.first, self.skipped, self.vectors = _Group(index, 0, {})

    def sequence(self, ops: Sequence[Op], groups: Sequence[_Group]) -> None:
        for op in ops:
            if op.name == "for":
                self.inner_loop(op, groups)
                continue
            for self.first, self.skipped, self.vectors in groups:
                self.widen(op)

    def inner_loop(self, loop: Op, groups: Sequence[_Group]) -> None:
        inner, (((counter, *params), (*ops, last)),) = self.inner, loop.regions

        def gathered(operands: Sequence[Operand], among: Sequence[_Group]) -> list[Operand]:
            vectors = []
            for self.first, self.skipped, self.vectors in among:
                vectors += [self.vector(operand, 4) for operand in operands]
            return vectors

        def deal(values: Sequence[Value], vectors: Sequence[Operand], among: Sequence[_Group]) -> None:
            for number, group in enumerate(among):
                group.vectors.update(zip(values, vectors[number * len(values) :], strict=False))

        def body(count: Operand, *carried: Operand) -> Sequence[Operand]:
            inner.exit_if(inner.binary("le", loop.args[1], count), "break", *carried)
            inside = [group._replace(vectors=dict(group.vectors)) for group in groups]
            if any(counter in op.args for op in walk(loop.regions[0])):
                deal([counter], [inner.op("splat", self.lanes(I64), count)] * len(groups), inside)
            deal(params, carried, inside)
            self.sequence(ops, inside)
            following = gathered(last.args, inside)
            return [inner.binary("add", count, 1), *following]

        inits = gathered(loop.args[2:], groups)
        deal(loop.results, inner.loop([loop.args[0], *inits], [init.type for init in inits], body), groups)

    def lanes(self, type_: Type) -> Lanes:
        return lanes_of(type_, self.count)

    def vector(self, operand: Operand, mask_size: int = 0) -> Operand:
        """The operand as a vector. A bool gets lanes of `mask_size` bytes, or with 0, whatever it has."""
        if type(operand) is Const:
            is_mask = operand.type is BOOL
            type_ = _MASKS[mask_size or 4] if is_mask else operand.type
            return Const(self.lanes(type_), const(type_, -operand.bits).bits if is_mask else operand.bits)
        if operand is self.index and operand not in self.vectors:
            self.vectors[operand] = self.indices()
        vector = self.vectors.get(operand) or self.invariant(operand)
        if operand.type is BOOL and mask_size not in (0, vector.type.size):
            return self.inner.op("convert", self.lanes(_MASKS[mask_size]), vector)
        return vector

    def invariant(self, value: Operand) -> Operand:
        if value not in self.invariants:
            before = self.before
            scalar = before.binary("sub", zero(I32), before.op("convert", I32, value)) if value.type is BOOL else value
            self.invariants[value] = before.op("splat", self.lanes(scalar.type), scalar)
        return self.invariants[value]

    def indices(self) -> Operand:
        inner, type_ = self.inner, self.lanes(I64)
        numbers = b"".join([(self.skipped + lane).to_bytes(8, "little") for lane in range(self.count)])
        steps = self.before.op("load", type_, self.before.op("intrinsic", PTR, attr=Text(numbers)), attr=I64)
        return inner.binary("add", inner.op("splat", type_, self.first), steps)

    def widen(self, op: Op) -> None:
        if op.name == "store":
            self.store(op)
        else:
            self.vectors[op.results[0]] = self.load(op) if op.name == "load" else self.computed(op)

    def computed(self, op: Op) -> Operand:
        inner, type_, last = self.inner, op.results[0].type, op.args[-1]
        if op.name == "convert" and last.type is BOOL:
            mask = self.vector(last, type_.size)
            return inner.op("sub", self.lanes(type_), zero(self.lanes(type_)), mask)
        # Masks among the operands take the size of the data, or else that of the first mask that is not a constant.
        data = [arg.type.size for arg in op.args if arg.type is not BOOL]
        size = next(iter(data or [self.vector(arg).type.size for arg in op.args if type(arg) is not Const]), 4)
        result = _MASKS[size] if type_ is BOOL else type_
        return inner.op(op.name, self.lanes(result), *[self.vector(arg, size) for arg in op.args], attr=op.attr)

    def element(self, array: Operand, type_: Type) -> Operand:
        inner = self.inner
        address = inner.offset(array, inner.binary("mul", self.first, type_.size))
        return inner.offset(address, const(I64, self.skipped * type_.size)) if self.skipped else address

    def load(self, op: Op) -> Operand:
        inner, type_, address = self.inner, op.results[0].type, self.element(op.args[0], op.attr)
        if op.args[1:]:
            _require(op.attr is type_ and type_ is not BOOL)
            return inner.op("load", self.lanes(type_), address, self.vector(op.args[1], type_.size), attr=Masked())
        if type_ is BOOL:
            bytes_ = inner.op("load", self.lanes(U32), address, attr=U8)
            return inner.op("ne", self.lanes(I32), bytes_, zero(self.lanes(U32)))
        return inner.op("load", self.lanes(type_), address, attr=op.attr)

    def store(self, op: Op) -> None:
        inner, (array, value, *mask) = self.inner, op.args
        address, vector = self.element(array, op.attr), self.vector(value, 4)
        if mask:
            _require(op.attr is value.type and value.type is not BOOL)
            inner.effect("store", address, vector, self.vector(mask[0], value.type.size), attr=Masked())
        elif value.type is BOOL:
            inner.effect("store", address, inner.op("sub", self.lanes(U32), zero(self.lanes(U32)), vector), attr=U8)
        else:
            inner.effect("store", address, vector, attr=op.attr)
