"""Runs several iterations of an outer loop side by side, so that their inner sums do not wait for one another.

Each sum keeps its own order. Loads and stores do change places, so a test at run time first shows that no iteration
touches what another stores; if it fails, the original loop does all the work.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Module, Op, Region, walk
from ...ir.operations import Effect
from ...ir.types import Operand
from .affine import ITERATION, Forms
from .chains import lanes_to_hide_latency
from .lanes import in_lanes
from .overlap import Access, accesses_of, are_apart, conflicts, extent_of, moves_clear
from .shapes import (
    LOOPS,
    all_of,
    constant_iterations,
    count_iterations,
    effects_in,
    holds,
    is_simple,
    rewrite_counted_loops,
)

_LARGEST = 48


class Jam(NamedTuple):
    lanes: int
    forms: Forms
    accesses: Sequence[Access]
    pairs: Sequence[tuple[int, int]]  # the accesses that must not overlap


def jam_loops(module: Module) -> Module:
    return rewrite_counted_loops(module, _jam)


def _jam(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    if not (plan := plan_jam(loop)):
        return None
    return in_lanes(builder, loop, plan.lanes, _are_independent(builder, loop, plan), lambda _: None)


def plan_jam(loop: Op) -> Jam | None:
    (body,) = loop.regions
    inner = [op for op in body.ops if op.name == "for"]
    if not inner or not is_simple(body, _LARGEST, frozenset({"loop", "unreachable"})):
        return None
    lanes = min(map(lanes_to_hide_latency, inner))
    if lanes == 1 or Effect.EXITS in effects_in(body) or constant_iterations(loop) in range(lanes):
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
    return Jam(lanes, forms, accesses, pairs)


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


def _are_independent(builder: Builder, loop: Op, plan: Jam) -> Operand:
    _, forms, accesses, pairs = plan
    counts = {symbol: count_iterations(builder, each) for symbol, each in ({ITERATION: loop} | forms.inner).items()}
    extents = [extent_of(builder, forms, access, counts) for access in accesses]
    conditions = [moves_clear(builder, forms, access) for access in accesses if access.is_stored]
    return all_of(builder, [*conditions, *(are_apart(builder, extents[a], extents[b]) for a, b in pairs)])
