"""Runs several elements of a ufunc side by side, where the kernel has a loop that waits for itself.

It takes the kernels that `jam` cannot: scans, and those with many loops or with indices that are not linear. A valid
kernel stays inside its operands' cores, so the layout signature alone gives the memory that each element may touch.
"""

from collections.abc import Sequence
from functools import partial
from itertools import combinations

from ...ir.builder import Builder
from ...ir.exports import Export, Layout
from ...ir.nodes import Function, Module, Op, Region, walk, walk_level
from ...ir.operations import Effect
from ...ir.rewrite import closed_function, copy_ops, rewrite, with_functions
from ...ir.types import I64, Operand, const
from ...passes.hoist import hoist_function
from ...passes.loops.chains import lanes_to_hide_latency
from ...passes.loops.jam import plan_jam
from ...passes.loops.lanes import in_lanes
from ...passes.loops.overlap import Extent, are_apart, extent_along, is_clear
from ...passes.loops.shapes import CALLS, JAMMED, LOOPS, all_of, effects_in, fits, holds, runs_to_end
from .entries import loop_entry, read_operands
from .fuse import fuse_call

_LARGEST = 160
_MOST_OPERANDS = 7  # each output is tested against every other operand


def interleave_elements(module: Module) -> Module:
    functions = dict(module.functions)
    for export in module.exports:
        if export.layout:
            functions |= _interleaved(export, export.layout, functions[loop_entry(export)], functions.get(export.core))
    return with_functions(module, functions)


def _interleaved(export: Export, layout: Layout, entry: Function, core: Function | None) -> dict[str, Function]:
    """The new entry, and the functions that it calls; or nothing."""
    both = [entry, core] if core else [entry]
    # Local memory would be shared among the lanes.
    if any("alloc" in each.operation_names for each in both) or not fits(both[-1].body, _LARGEST):
        return {}
    if len(layout.cores) > _MOST_OPERANDS or "for" not in entry.operation_names:
        return {}
    if not any(op.name == "for" and _lanes(op) > 1 for each in both for op in walk(each.body)):
        return {}
    parts: dict[str, Function] = {}

    def rule(builder: Builder, loop: Op) -> Sequence[Operand] | None:
        if loop.attr or loop.args[2:] != starts or plan_jam(loop):
            return None
        whole = Function(entry.name, Region((), (*copy_ops([loop], {}), Op("return"))), ())
        *before, copy, _ = hoist_function(fuse_call(whole, core) if core else whole).body.ops
        if (lanes := _lanes_inside(copy)) == 1 or not _can_be_reordered(copy.regions[0]):
            return None
        trial, outlined = Builder(), dict[str, Function]()
        is_safe = _are_independent(trial, export, layout, entry.params)
        in_lanes(trial, copy, lanes, is_safe, partial(_outlined, entry.name, outlined))
        *ops, rest = trial.ops
        if not any(op.attr == JAMMED and op.results for op in walk(Region((), tuple(ops)))):
            return None  # each lane would have run its loops alone, since their bounds come from the data
        parts.update(outlined)
        builder.ops += (*before, *ops)
        return builder.append(loop._replace(args=rest.args))

    starts = next(op.args[2:] for op in walk(entry.body) if op.name == "for")
    changed = rewrite(entry, rule, frozenset({"for"}))
    return parts | {entry.name: changed}


def _lanes(loop: Op) -> int:
    """The lanes that suit a `for`. It is 1 if no loop there waits, or if `jam` sees to those that do."""
    if not holds(loop.regions[0], LOOPS):
        return lanes_to_hide_latency(loop)
    return 1 if plan_jam(loop) else _lanes_inside(loop)


def _lanes_inside(loop: Op) -> int:
    return min({_lanes(op) for op in walk_level(loop.regions[0]) if op.name == "for"} - {1}, default=1)


def _can_be_reordered(body: Region) -> bool:
    """A check that fails must do so in the first element. And beside a call in a loop, the wait is nothing."""
    is_slow = any(op.name in LOOPS and holds(op.regions[0], CALLS) for op in walk(body))
    return runs_to_end(body) and not (is_slow or holds(body, frozenset({"call"})) or Effect.EXITS in effects_in(body))


def _outlined(prefix: str, functions: dict[str, Function], loop: Op) -> Op | None:
    """A call in place of a loop that does not wait, so that all lanes share its code, and it may be vectorized."""
    if len(loop.results) > 1 or _lanes(loop) > 1:
        return None
    name = f"{prefix}.part{len(functions)}"
    functions[name], args = closed_function(name, [loop, Op("return", loop.results)])
    return Op("call", tuple(args), loop.results, name)


def _are_independent(builder: Builder, export: Export, layout: Layout, params: Sequence[Operand]) -> Operand:
    """Emit a test that no two elements of an output overlap, and that no output overlaps another operand."""
    count, places, steps = read_operands(builder, layout, *params)
    tests, wholes = [], []
    for number, (place, step, dtype) in enumerate(zip(places, steps, export.operand_dtypes, strict=True)):
        item = Extent(place.address, const(I64, dtype.size))
        core = extent_along(builder, item, zip(place.strides, place.shape, strict=True))
        wholes.append(extent_along(builder, core, [(step, count)]))
        if number >= len(layout.inputs):
            tests.append(is_clear(builder, core.length, step))
    for a, b in combinations(range(len(wholes)), 2):
        if b >= len(layout.inputs):
            tests.append(are_apart(builder, wholes[a], wholes[b]))
    return all_of(builder, tests)
