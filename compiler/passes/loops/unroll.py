"""Runs four iterations of an innermost loop at a time, in order, and leaves the rest to the original loop."""

from collections import Counter
from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, walk
from ...ir.types import Operand
from .affine import Forms
from .shapes import (
    COLD,
    SHORT,
    constant_iterations,
    count_iterations,
    emit_iteration,
    fits,
    grouped,
    holds,
    is_simple,
    rewrite_counted_loops,
    whole_groups,
)

_FACTOR = 4
_LARGEST = 24  # in a longer body, the count and the jump are a small part of the work
_LARGEST_FOR_C = 10
_MOST_CARRIED = 6  # with their steps, more would not fit the registers, and each copy would spill them anew


def unroll_loops(module: Module) -> Module:
    return rewrite_counted_loops(module, _unroll)


def unroll_straight_loops(module: Module) -> Module:
    """Unroll only the loops with no branch in them but a cold one, for a backend whose `select` is none."""

    def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
        branches = any(op.regions and op.attr != COLD for op in loop.regions[0].ops)
        return None if branches else _unroll(builder, loop, frozenset())

    return rewrite_counted_loops(module, rule)


def unroll_integer_loops(module: Module) -> Module:
    """Unroll only the tiniest loops that carry integers, since each copy costs a C compiler time."""

    def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
        types = [result.type for result in loop.results]
        is_quick = any(each.is_integer for each in types) and not any(each.is_float for each in types)
        is_wanted = is_quick and constant_iterations(loop) is None and fits(loop.regions[0], _LARGEST_FOR_C)
        return _unroll(builder, loop) if is_wanted else None

    return rewrite_counted_loops(module, rule)


def _unroll(
    builder: Builder, loop: Op, branches: frozenset[str] = frozenset({"if", "select"})
) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if loop.attr in (COLD, SHORT) or constant_iterations(loop) in range(2 * _FACTOR) or not is_simple(body, _LARGEST):
        return None
    if len(loop.results) > _MOST_CARRIED:
        return None

    # QBE folds an addition into an address only within one block.
    steps = {} if holds(body, branches) else _lone_pointers(loop)

    def fill(counters: Sequence[Operand], carried: Sequence[Operand]) -> Sequence[Operand]:
        # A machine adds two registers in a load for nothing. So each iteration after the first reaches its element from
        # that of the iteration before, and the pointer moves only afterwards; then it never needs a copy.
        behind = {at: carried[at] for at in steps}
        carried = emit_iteration(builder, body, (counters[0], *carried))
        for counter in counters[1:]:
            params = [builder.offset(behind[at], steps[at]) if at in steps else each for at, each in enumerate(carried)]
            carried = emit_iteration(builder, body, (counter, *params))
            behind = {at: builder.offset(behind[at], step) for at, step in steps.items()}
        return [builder.offset(behind[at], steps[at]) if at in steps else each for at, each in enumerate(carried)]

    return grouped(builder, loop, whole_groups(builder, count_iterations(builder, loop), _FACTOR), _FACTOR, fill)


def _lone_pointers(loop: Op) -> dict[int, Operand]:
    """The step of each carried address that no other address is an offset from, by its place."""
    (body,) = loop.regions
    steps = Forms(loop, whole_nest=True).inductions
    offsets = Counter(op.args[0] for op in walk(body) if op.name == "offset")
    return {at: steps[param] for at, param in enumerate(body.params[1:]) if param in steps and offsets[param] == 1}
