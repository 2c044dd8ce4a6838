"""Drops the tests for a negative index that intervals alone cannot settle.

Some are settled by a branch that the kernel itself has taken, as `a[i - 1]` is under `if i > 0`, and `a[i - j]`
under `if j <= i`.

An index that moves in a line is not negative anywhere if it is not at either end. So the iterations at the start that
need the tests, which are all of them if that check fails, run in the loop as it was, and the rest in a copy without.
"""

from collections.abc import Iterable, Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk
from ...ir.rewrite import copy_ops, map_functions, rewrite
from ...ir.types import I64, U64, Operand, Value, zero
from ..bounds import intervals
from .affine import Forms, Line, constant_of
from .counts import find_counts
from .shapes import COLD, FAST, MOST_ITERATIONS, SHORT, all_of, count_iterations, is_simple, pruned
from .signs import never_negative

_LARGEST = 80
_SMALL = 1 << 31  # a count and a step under this have a product that does not overflow


def drop_index_guards(module: Module, splits_loops: bool = True) -> Module:
    return map_functions(module, lambda function: _drop(function, splits_loops))


def branch_for_index_guards(module: Module) -> Module:
    """Make a cold branch of each guard left in a loop: an address need not wait for a test that is predicted."""
    return map_functions(module, _branch)


def _guards(ops: Iterable[Op]) -> dict[Operand, Operand]:
    """The index of each `index + extent if index < 0 else index`, by its result."""
    made: dict[Operand, tuple[str, Operand]] = {}
    guards: dict[Operand, Operand] = {}
    for op in ops:
        if op.name == "add" or (op.name == "lt" and op.args[1] == zero(I64)):
            made[op.results[0]] = op.name, op.args[0]
        elif op.name == "select":
            test, from_end, index = op.args
            if made.get(test) == ("lt", index) and made.get(from_end) == ("add", index):
                guards[op.results[0]] = index
    return guards


def _drop(function: Function, splits_loops: bool) -> Function:
    if not (guards := _guards(walk(function.body))):
        return function
    interval = intervals(function, MOST_ITERATIONS, find_counts(function))
    idle = never_negative(function, guards, lambda operand: interval(operand).low)

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "for":
            return _split(builder, op) if splits_loops else None
        return op.args[2:] if op.results[0] in idle else None

    return rewrite(function, rule, frozenset({"select", "for"}))


def _branch(function: Function) -> Function:
    if function.vector or "select" not in function.operation_names:
        return function
    ops = [op for top in function.body.ops for region in top.regions for op in walk(region)]
    indices = _guards(ops).keys() & {op.args[0] for op in ops if op.name == "mul"}  # by a stride
    extents: dict[Operand, Operand] = {}

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "add":
            extents[op.results[0]] = op.args[1]
        if op.results[0] not in indices:
            return None
        test, from_end, index = op.args
        return builder.if_(test, lambda: [builder.binary("add", index, extents[from_end])], lambda: [index], COLD)

    return rewrite(function, rule, frozenset({"add", "select"})) if indices else function


def _split(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if loop.attr == SHORT or not is_simple(body, _LARGEST):
        return None
    forms = Forms(loop)
    lines = {result: line for result, index in _guards(walk(body)).items() if (line := forms.line(index))}
    if not lines:
        return None
    start, stop, *inits = loop.args
    middle = _first_safe_counter(builder, loop, forms, list(lines.values()))
    params = tuple([Value(param.type) for param in body.params])
    cold = Region(params, copy_ops(body.ops, dict(zip(body.params, params, strict=True))))
    carried = builder.compound("for", (start, middle, *inits), [init.type for init in inits], cold, attr=COLD)
    unguarded = rewrite(
        Function("", body, ()), lambda _, op: op.args[2:] if op.results[0] in lines else None, frozenset({"select"})
    )
    return builder.append(loop._replace(args=(middle, stop, *carried), attr=FAST, regions=(pruned(unguarded.body),)))


def _first_safe_counter(builder: Builder, loop: Op, forms: Forms, lines: Sequence[Line]) -> Operand:
    """The counter from which on no index is negative, or the loop's stop."""
    binary, iterations = builder.binary, count_iterations(builder, loop)
    skipped: Operand = zero(I64)
    for line in lines:
        if constant_of(line.step) == 1:
            negatives = binary("sub", zero(I64), forms.emit(builder, line.first))
            skipped = builder.select(binary("lt", skipped, negatives), negatives, skipped)
    conditions = [binary("lt", skipped, iterations)]
    ends, signs = (skipped, binary("sub", iterations, 1)), zero(I64)
    for line in lines:
        first, step = forms.emit(builder, line.first), forms.emit(builder, line.step)
        for end in ends:
            signs = binary("or", signs, binary("add", first, binary("mul", end, step)))
        if constant_of(line.step) not in (-1, 0, 1):
            shifted = builder.op("cast", U64, binary("add", step, _SMALL))
            conditions += binary("lt", iterations, _SMALL), binary("lt", shifted, 2 * _SMALL)
    is_safe = all_of(builder, [*conditions, binary("le", zero(I64), signs)])
    return builder.select(is_safe, binary("add", loop.args[0], skipped), loop.args[1])
