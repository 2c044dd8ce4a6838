"""What the loop passes ask about a loop, and the pieces of code that they share."""

from collections.abc import Iterable, Sequence
from functools import reduce

from ...ir.builder import Builder, Fill
from ...ir.nodes import Module, Op, Region, walk, walk_level
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import Rule, copy_ops, map_functions, rewrite
from ...ir.types import I64, TRUE, U64, Const, Operand, const, zero

LOOPS = frozenset({"for", "loop"})
# Each is a call, or may become one, beside which a loop's own overhead is nothing. This is about cost, not safety.
CALLS = frozenset({"call", "math", "pow", "fmod", "to_half", "from_half"})
# The attribute of a `for` that is only a fallback, and is not worth more code; or of an `if` that is seldom true.
COLD = "cold"
# The attribute of a `for`, or of an `if` for its first arm, that runs only if a test at run time allows it. Campaigns
# count how often it did.
FAST = "fast"
SHORT = "short"  # the attribute of a `for` that makes few iterations, which would not repay any work before it
JAMMED = "jammed"  # the attribute of a `for` that does several loops' work, so that a wait in one costs little
PREDICTABLE = "predictable"  # the attribute of an `and` or `or` that only a branch uses, and the data does not sway
# No run makes this many iterations in all, so a sum of a few counters does not overflow.
MOST_ITERATIONS = 1 << 58

_EXPANDED_SIZES = {"floordiv": 10, "mod": 10, "copysign": 6, "rint": 8, "trunc": 6}


def rewrite_counted_loops(module: Module, rule: Rule) -> Module:
    """Apply `rule` to every `for`, inner loops first. That of a `vector` function keeps the shape that it was given."""
    return map_functions(module, lambda each: each if each.vector else rewrite(each, rule, frozenset({"for"})))


def size_of(op: Op) -> int:
    """Roughly how many operations `op` becomes once it is legalized."""
    if op.name in ("floordiv", "mod") and is_power_of_two(op.args[1]):
        return 1
    if op.name == "cast" and op.args[0].type.is_float and op.results[0].type.is_integer:
        return 8
    return _EXPANDED_SIZES.get(op.name, 1)


def is_power_of_two(operand: Operand) -> bool:
    return type(operand) is Const and operand.type.is_integer and operand.value > 0 and operand.bits.bit_count() == 1


def fits(region: Region, budget: int) -> bool:
    """Whether the region's size is within `budget`. It stops counting once it is over."""
    for op in walk(region):
        budget -= size_of(op)
        if budget < 0:
            return False
    return True


def holds(region: Region, names: frozenset[str]) -> bool:
    return any(op.name in names for op in walk(region))


def runs_to_end(body: Region) -> bool:
    """Whether the only `continue` or `break` of a loop's body is a `continue` at its end."""
    exits = [op for op in walk_level(body) if op.name in ("continue", "break")]
    return len(exits) == 1 and exits[0] is body.ops[-1] and exits[0].name == "continue"


def dependents(body: Region, sources: set[Operand]) -> set[Operand]:
    """`sources`, and the values that one run of `body` computes from them."""
    found = set(sources)

    def visit(region: Region) -> bool:
        for op in region.ops:
            arms = [visit(inner) for inner in op.regions]
            if any(arms) or not found.isdisjoint(op.args):
                found.update(op.results)
        return not found.isdisjoint(region.ops[-1].args)

    visit(body)
    return found


def effects_in(region: Region) -> set[Effect]:
    return {OPERATIONS[op.name].effect for op in walk(region)}


def is_simple(body: Region, budget: int, barred: frozenset[str] = LOOPS) -> bool:
    """Whether a loop's body may be copied and its accesses analysed.

    It is small, runs to its end, has no call and nothing `barred`, and touches memory only by plain loads and stores.
    """
    if not fits(body, budget) or holds(body, CALLS | barred) or not runs_to_end(body):
        return False
    rows = (OPERATIONS[op.name] for op in walk(body))
    return all(row.plain_access for row in rows if row.touches_memory)


def constant_iterations(loop: Op) -> int | None:
    start, stop = loop.args[:2]
    return max(int(stop.value - start.value), 0) if type(start) is Const and type(stop) is Const else None


def count_iterations(builder: Builder, loop: Op) -> Operand:
    """Emit the trip count of a `for`. It is to be read as unsigned: the bounds may be 2**63 or more apart."""
    start, stop = loop.args[:2]
    return builder.select(builder.binary("lt", start, stop), builder.binary("sub", stop, start), zero(I64))


def whole_groups(builder: Builder, iterations: Operand, size: int) -> Operand:
    """Emit the unsigned quotient `iterations // size`, where `size` is a power of two."""
    return builder.op("cast", I64, builder.binary("floordiv", builder.op("cast", U64, iterations), size))


def all_of(builder: Builder, conditions: Iterable[Operand]) -> Operand:
    return reduce(lambda a, b: b if a is TRUE else builder.binary("and", a, b), conditions, TRUE)


def emit_iteration(builder: Builder, body: Region, params: Sequence[Operand]) -> tuple[Operand, ...]:
    """Emit a copy of a body that runs to its end, and return what it hands to the next iteration."""
    *ops, last = copy_ops(body.ops, dict(zip(body.params, params, strict=True)))
    builder.ops += ops
    return last.args


def finish(builder: Builder, loop: Op, done: Operand, carried: Sequence[Operand]) -> Sequence[Operand]:
    """Emit `loop` itself, for the iterations after the first `done`."""
    start, stop = loop.args[:2]
    return builder.append(loop._replace(args=(builder.binary("add", start, done), stop, *carried)))


def grouped(
    builder: Builder, loop: Op, groups: Operand, size: int, fill: Fill, attr: str | None = None
) -> Sequence[Operand]:
    """Emit a loop over `groups` of iterations, made by `fill(counters, carried)`, then `loop` for the rest."""

    def body(group: Operand, *carried: Operand) -> Sequence[Operand] | None:
        first = builder.binary("add", loop.args[0], builder.binary("mul", group, size))
        return fill([builder.binary("add", first, const(I64, lane)) for lane in range(size)], carried)

    carried = builder.for_(zero(I64), groups, loop.args[2:], body, attr)
    return finish(builder, loop, builder.binary("mul", groups, size), carried)


def pruned(region: Region, used: set[Operand] | None = None) -> Region:
    """The region without its unused computations, so that they count against no budget."""
    used = set() if used is None else used
    kept = []
    for op in reversed(region.ops):
        if op.regions:
            op = op._replace(regions=tuple([pruned(inner, used) for inner in op.regions]))
        elif OPERATIONS[op.name].effect <= Effect.GUARDED and op.results[0] not in used:
            continue
        used.update(op.args)
        kept.append(op)
    return Region(region.params, tuple(reversed(kept)))
