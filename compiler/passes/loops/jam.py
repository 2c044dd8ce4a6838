"""Runs four iterations of an outer loop side by side, so that their inner sums do not wait for one another.

Each sum keeps its own order. Loads and stores do change places, so a test at run time first shows that no iteration
touches what another stores; if it fails, the original loop does all the work.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import copy_ops
from ...ir.types import I64, Operand, zero
from .affine import ITERATION, Forms
from .overlap import Access, accesses_of, are_apart, conflicts, extent_of, moves_clear
from .shapes import (
    COLD,
    FAST,
    JAMMED,
    LOOPS,
    SHORT,
    all_of,
    constant_iterations,
    count_iterations,
    effects_in,
    grouped,
    holds,
    is_simple,
    rewrite_counted_loops,
    runs_to_end,
    whole_groups,
)

_LANES = 4
_LARGEST = 48
_MOST_SUMS = 3  # in each lane; more would not fit the registers

_Names = dict[Operand, Operand]


def jam_loops(module: Module) -> Module:
    return rewrite_counted_loops(module, _jam)


def _jam(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    inner = [op for op in body.ops if op.name == "for"]
    if not inner or not is_simple(body, _LARGEST, frozenset({"loop", "unreachable"})):
        return None
    if Effect.EXITS in effects_in(body) or not all(map(_is_sum, inner)) or constant_iterations(loop) in range(_LANES):
        return None
    forms = Forms(loop, whole_nest=True)
    if len(forms.inductions) < len(loop.results) or len(forms.inner) != len(inner) or not _branches_fit(body, forms):
        return None
    accesses = accesses_of(walk(body), forms)
    pairs = None if accesses is None else conflicts(accesses)
    if accesses is None or pairs is None or not all(_is_regular(each, forms) for each in accesses):
        return None
    if any(forms.root(accesses[a].address) == forms.root(accesses[b].address) for a, b in pairs):
        return None
    iterations = count_iterations(builder, loop)
    is_safe = _are_independent(builder, forms, iterations, accesses, pairs)
    groups = builder.select(is_safe, whole_groups(builder, iterations, _LANES), zero(I64))

    def fill(counters: Sequence[Operand], carried: Sequence[Operand]) -> Sequence[Operand]:
        lanes: list[_Names] = []
        for counter in counters:
            lanes.append(dict(zip(body.params, (counter, *carried), strict=True)))
            carried = [builder.offset(at, step) for at, step in zip(carried, forms.inductions.values(), strict=True)]
        _side_by_side(builder, body, lanes)
        return carried

    return grouped(builder, loop, groups, _LANES, fill, FAST)


def _is_sum(loop: Op) -> bool:
    """Whether this is an innermost loop bound by latency: it carries a float, or an integer and divides."""
    (body,) = loop.regions
    waits = any(result.type.is_float for result in loop.results) or any(op.name == "quot" for op in body.ops)
    return (
        waits
        and 0 < len(loop.results) <= _MOST_SUMS
        and loop.attr not in (COLD, SHORT)
        and not holds(body, LOOPS)
        and runs_to_end(body)
    )


def _branches_fit(body: Region, forms: Forms) -> bool:
    """Whether no branch holds a loop, and none with a varying condition touches memory, so extents are known."""
    return not any(
        holds(arm, LOOPS) or (op.args[0] in forms.inside and effects_in(arm) & {Effect.READS, Effect.WRITES})
        for op in walk(body)
        if op.name == "if"
        for arm in op.regions
    )


def _is_regular(access: Access, forms: Forms) -> bool:
    """Whether the address is linear in each loop's counter and, for a store, depends on the outer one alone."""
    counts = {ITERATION, *forms.inner}
    if any(sum(symbol in counts for symbol in term) > 1 for term in access.address):
        return False
    return not access.is_stored or counts.intersection(at for term in access.address for at in term) == {ITERATION}


def _are_independent(
    builder: Builder, forms: Forms, iterations: Operand, accesses: Sequence[Access], pairs: Sequence[tuple[int, int]]
) -> Operand:
    counts = {ITERATION: iterations} | {
        symbol: count_iterations(builder, inner) for symbol, inner in forms.inner.items()
    }
    extents = [extent_of(builder, forms, access, counts) for access in accesses]
    conditions = [moves_clear(builder, forms, access) for access in accesses if access.is_stored]
    return all_of(builder, [*conditions, *(are_apart(builder, extents[a], extents[b]) for a, b in pairs)])


def _side_by_side(builder: Builder, body: Region, lanes: Sequence[_Names]) -> list[Operand]:
    """Emit each operation for every lane in turn, or once if it is the same in all. Returns what they hand on."""
    for op in body.ops[:-1]:
        if op.name == "for":
            _merge_loops(builder, op, lanes)
        elif OPERATIONS[op.name].effect <= Effect.READS and len({_renamed(op.args, lane) for lane in lanes}) == 1:
            builder.ops += copy_ops([op], lanes[0])
            for lane in lanes:
                lane[op.results[0]] = lanes[0][op.results[0]]
        else:
            for lane in lanes:
                builder.ops += copy_ops([op], lane)
    return [operand for lane in lanes for operand in _renamed(body.ops[-1].args, lane)]


def _renamed(operands: Sequence[Operand], lane: _Names) -> tuple[Operand, ...]:
    return tuple([lane.get(operand, operand) for operand in operands])


def _merge_loops(builder: Builder, loop: Op, lanes: Sequence[_Names]) -> None:
    (body,) = loop.regions

    def deal(values: Sequence[Operand], among: Sequence[Operand]) -> None:
        for number, lane in enumerate(lanes):
            lane.update(zip(among, values[number * len(among) :], strict=False))

    def fill(counter: Operand, *carried: Operand) -> Sequence[Operand]:
        deal([counter] * len(lanes), body.params[:1])
        deal(carried, body.params[1:])
        return _side_by_side(builder, body, lanes)

    inits = [init for lane in lanes for init in _renamed(loop.args[2:], lane)]
    deal(builder.for_(loop.args[0], loop.args[1], inits, fill), loop.results)
    builder.ops[-1] = builder.ops[-1]._replace(attr=JAMMED)
