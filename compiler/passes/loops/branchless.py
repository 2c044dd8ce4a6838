"""In an innermost loop, works out both arms of a small branch on the data, and picks one without a jump.

A branch that is hard to predict costs more than both arms. One that is likely to be predicted stays, as does one whose
mask would lengthen a chain of floats from iteration to iteration.
"""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk, walk_level
from ...ir.operations import COMPARISONS, OPERATIONS, Effect
from ...ir.rewrite import map_functions, rewrite, substitute, with_body
from ...ir.types import BOOL, PTR, Const, Operand, const
from .masks import Picker, keep_bits_in_integers
from .shapes import CALLS, COLD, JAMMED, LOOPS, PREDICTABLE, dependents, fits, pruned, size_of

_LARGEST_LOOP = 160
_MOST_SPECULATED = 24
_COST_OF_A_PICK = 3
_COSTS = {"div": 8} | dict.fromkeys([*CALLS, "sqrt", "floor", "ceil", "trunc"], _MOST_SPECULATED + 1)
_CHOICES = frozenset({"if", "select"})


def remove_branches(
    module: Module, plain_machine: bool, short_circuits: bool = False, has_select: bool = False
) -> Module:
    """A C compiler picks between integers well enough, but between floats it mostly branches.

    With `short_circuits`, a predictable branch on an `and` or an `or` becomes two jumps. With `has_select`, the
    backend never branches for a `select`, even between floats.
    """

    def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
        (body,) = loop.regions
        if loop.attr == COLD or not fits(body, _LARGEST_LOOP):
            return None
        names = {op.name for op in walk(body)}
        if not names.isdisjoint(LOOPS) or names.isdisjoint(_CHOICES):
            return None
        converted = _Converter(loop, builder, plain_machine, short_circuits, has_select).region(body)
        converted = pruned(keep_bits_in_integers(converted))
        return None if _is_renaming(converted, body) else builder.append(loop._replace(regions=(converted,)))

    def convert(function: Function) -> Function:
        if not function.vector:
            return rewrite(function, rule, LOOPS)
        return function if has_select else _hide_limits(function)

    return map_functions(module, convert)


def _hide_limits(function: Function) -> Function:
    """Hide the constants in each `min` and `max` of floats, so that C makes one vector instruction of it."""
    tests: dict[Operand, Sequence[Operand]] = {op.results[0]: op.args for op in walk(function.body) if op.name == "lt"}
    before = Builder()

    def rule(builder: Builder, select: Op) -> Sequence[Operand] | None:
        compared = tests.get(select.args[0], ())
        return _extreme(before, builder, select, compared) if _is_extreme(select, compared) else None

    params, ops = rewrite(function, rule, frozenset({"select"})).body
    return with_body(function, Region(params, (*before.ops, *ops))) if before.ops else function


def _is_extreme(select: Op, compared: Sequence[Operand]) -> bool:
    """Whether a `select` whose condition is the `lt` of `compared` is the `min` or `max` of two floats."""
    return select.args[1].type.is_float and {*compared} == {*select.args[1:]}


def _extreme(before: Builder, builder: Builder, select: Op, compared: Sequence[Operand]) -> Sequence[Operand]:
    """Emit a `min` or `max` beside its test and with constants hidden, so that C makes one instruction of it."""
    hidden: dict[Operand, Operand] = {each: before.unary("opaque", each) for each in compared if type(each) is Const}
    test = builder.binary("lt", *(hidden.get(each, each) for each in compared))
    return builder.append(substitute(select._replace(args=(test, *select.args[1:])), hidden))


def _is_renaming(new: Region, old: Region) -> bool:
    """Whether two bodies of one innermost loop have the same operations, if with other values for their results."""
    renamed: dict[Operand, Operand] = {}
    for ours, theirs in zip_longest(walk(new), walk(old), fillvalue=Op("")):
        if (ours.name, substitute(ours, renamed).args, ours.attr) != (theirs.name, theirs.args, theirs.attr):
            return False
        if [each.type for each in ours.results] != [each.type for each in theirs.results]:
            return False
        renamed.update(zip(ours.results, theirs.results, strict=True))
    return True


def _cost(op: Op) -> int:
    """The cost of running `op` speculatively. It is over the budget if that would be unsafe."""
    is_safe = OPERATIONS[op.name].effect is Effect.PURE or (op.name in ("shl", "shr") and type(op.args[1]) is Const)
    is_a_call = op.name in ("floordiv", "mod") and op.args[0].type.is_float
    return _COSTS.get(op.name, size_of(op)) if is_safe and not is_a_call else _MOST_SPECULATED + 1


def _pairs(choice: Op) -> list[tuple[Operand, ...]]:
    """The two operands that each result is one of."""
    if choice.name == "select":
        return [choice.args[1:]]
    return list(zip(*(arm.ops[-1].args for arm in choice.regions), strict=False)) if choice.results else []


class _Converter:
    def __init__(self, loop: Op, before: Builder, plain_machine: bool, short_circuits: bool, has_select: bool) -> None:
        (body,), self.before = loop.regions, before
        self.plain_machine, self.short_circuits, self.has_select = plain_machine, short_circuits, has_select
        ops = list(walk(body))
        self.made: dict[Operand, Op] = {op.results[0]: op for op in ops if len(op.results) == 1}
        self.replaced: dict[Operand, Operand] = {}
        self.carried: set[Operand] = {param for param in body.params[loop.name == "for" :] if param.type is not PTR}
        self.chained = dependents(body, self.carried)
        # A mask for one of these would hold up the next iteration.
        self.urgent = set[Operand]() if has_select and loop.attr == JAMMED else self.chained
        loaded = [op for op in ops if OPERATIONS[op.name].touches_memory]
        self.data = dependents(body, {*self.carried, *(result for op in loaded for result in op.results)})
        self.chased = dependents(
            body, {op.results[0] for op in loaded if op.name == "load" and op.args[0] in self.chained}
        )
        if not any(op.name == "continue" for op in walk_level(body)):
            self.data.update(self.made)  # the body of a fused kernel, whose loads are just outside
        self.kept = {op.args[0] for op in ops if op.name in _CHOICES and self.should_branch(op)}

    def source(self, value: Operand, name: str) -> tuple[Operand, ...]:
        op = self.made.get(value)
        return substitute(op, self.replaced).args if op and op.name == name else ()

    def should_branch(self, op: Op) -> bool:
        condition = op.args[0]
        if condition not in self.data or any(each.type is PTR for each in op.results):
            return True
        for result, (a, b) in zip(op.results, _pairs(op), strict=False):
            if result.type.is_float and result in self.urgent and (condition in self.chained or not self.term(a, b)):
                return True
        equated = self.source(condition, "eq") or self.source(condition, "ne")
        return any(each.type.is_float for each in equated) or self.is_running_extreme(op)

    def is_running_extreme(self, op: Op) -> bool:
        """Whether `op` tests a carried value and may replace it, as a running maximum does. Such seldom changes."""
        pairs = [ordered for pair in _pairs(op) for ordered in (pair, pair[::-1])]
        return op.args[0] in self.chained and any(a in self.carried and b not in self.chained for a, b in pairs)

    def term(self, total: Operand, before: Operand) -> Operand | None:
        """`x` if `total` is `before + x`, and otherwise None."""
        terms = self.source(total, "add")
        return terms[1] if terms[:1] == (before,) else None

    def region(self, region: Region) -> Region:
        builder = Builder()
        for original in region.ops:
            op = substitute(original, self.replaced)
            if op.name not in _CHOICES:
                builder.ops.append(op)
            elif op.name == "if":
                self.branch(builder, op._replace(regions=tuple(map(self.region, op.regions))), original)
            elif not self.plain_machine and _is_extreme(op, compared := self.source(original.args[0], "lt")):
                _extreme(self.before, builder, op, compared)
            else:
                arms = tuple([Region((), (Op("yield", (arg,)),)) for arg in op.args[1:]])
                self.branch(builder, Op("if", op.args[:1], op.results, None, arms), original)
        return Region(region.params, tuple(builder.ops))

    def branch(self, builder: Builder, op: Op, original: Op) -> None:
        (condition,), (then, otherwise) = op.args, op.regions
        stores = self.matching_stores(then, otherwise)
        speculated = [each for arm in op.regions for each in arm.ops[:-1] if not any(each is one for one in stores)]
        cost = sum(map(_cost, speculated)) + _COST_OF_A_PICK * len(op.results)
        both_yield = then.ops[-1].name == otherwise.ops[-1].name == "yield"
        if original.args[0] in self.kept or not both_yield or cost > _MOST_SPECULATED:
            return self.keep(builder, op, original)
        builder.ops += speculated
        for result, (a, b) in zip(op.results, _pairs(op), strict=True):
            self.replaced[result] = self.pick(builder, condition, a, b, result in self.chained)
        if stores:
            (address, a), (_, b) = (each.args for each in stores)
            builder.store(address, self.pick(builder, condition, a, b, False))
        return None

    def matching_stores(self, *arms: Region) -> list[Op]:
        """The last operation of each arm, if both store to one address."""
        lasts = [arm.ops[-2] for arm in arms if len(arm.ops) > 1 and arm.ops[-2].name == "store"]
        is_pair = len(lasts) == 2 and lasts[0].attr is lasts[1].attr
        return lasts if is_pair and self.is_same_place(lasts[0].args[0], lasts[1].args[0]) else []

    def is_same_place(self, a: Operand, b: Operand) -> bool:
        """Whether two addresses are the same, even if each arm computes `base + i * stride` for itself."""
        first, second = self.source(a, "offset"), self.source(b, "offset")
        if not (first and second and first[0] is second[0]):
            return a is b
        return first[1] == second[1] or () != self.source(first[1], "mul") == self.source(second[1], "mul")

    def keep(self, builder: Builder, op: Op, original: Op) -> None:
        def hidden(operand: Operand) -> Sequence[Operand]:
            return [operand if operand in self.carried else builder.unary("opaque", operand)]

        if self.plain_machine:
            # With the comparison just before it, the branch needs no register for the condition.
            if (test := self.made.get(op.args[0])) and test.name in COMPARISONS:
                op = op._replace(args=(builder.binary(test.name, *substitute(test, self.replaced).args),))
            elif self.short_circuits and test and test.name in ("and", "or") and op.args[0] not in self.data:
                parts = substitute(test, self.replaced).args
                op = op._replace(args=(builder.op(test.name, BOOL, *parts, attr=PREDICTABLE),))
        elif original.name == "select" and self.delays_next_iteration(original):
            op = op._replace(regions=tuple(builder.region((), partial(hidden, arm), "yield") for arm in _pairs(op)[0]))
        if self.has_select and self.is_running_extreme(original) and op.regions[1].ops[0].name == "yield":
            op = op._replace(attr=COLD) if self.carried.issuperset(op.regions[1].ops[0].args) else op
        builder.ops.append(op)

    def delays_next_iteration(self, select: Op) -> bool:
        """Whether each iteration would wait for the last one's mask, or for its load, as in `x[i] > x[best]`."""
        is_masked = self.has_select and select.results[0].type.is_float and select.results[0] in self.chained
        return is_masked or (select.args[0] in self.chased and self.is_running_extreme(select))

    def pick(self, builder: Builder, condition: Operand, a: Operand, b: Operand, is_chained: bool) -> Operand:
        if a.type.is_float and is_chained and (term := self.term(a, b)):
            # Adding -0.0 leaves every float as it was, a zero of either sign too, and keeps the mask out of the chain.
            return builder.binary("add", b, self.pick(builder, condition, term, const(a.type, -0.0), False))
        if self.has_select:
            needs_mask = a.type.is_integer and type(self.term(a, b)) is Const  # a count can add the test itself
        else:
            # gcc makes a branch of a choice that the next iteration waits for, unless it is a `min` or a `max`.
            # In a search that is right, since the next load can start before the test is decided.
            may_branch = is_chained and condition not in self.chased and {*self.source(condition, "lt")} != {a, b}
            needs_mask = self.plain_machine or a.type.is_float or self.term(a, b) or may_branch
        if not needs_mask:
            return builder.select(condition, a, b)
        return Picker(builder, self.source, is_chained or not self.plain_machine).pick(condition, a, b)
