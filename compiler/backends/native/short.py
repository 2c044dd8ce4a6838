"""Gives a ufunc's loop a second version, for cores such as 3 by 3, in which the kernel's loops are left as they are.

The other passes make a loop quicker by tests and sums before it, which a few iterations do not repay.
"""

from collections.abc import Sequence
from functools import reduce

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, callees, walk
from ...ir.rewrite import copy_ops, rewrite, with_body, with_functions
from ...ir.types import I64, Operand, const
from ...passes.inline import has_return
from ...passes.loops.shapes import FAST, LOOPS, SHORT, constant_iterations, fits, holds
from .entries import loop_entry
from .fuse import fuse_call

_LARGEST = 160
_LONG = 8  # the least extent that is not short. It is a power of two, so one test of the extents' bits serves for all


def version_for_short_cores(module: Module) -> Module:
    functions = dict(module.functions)
    for export in module.exports:
        if export.layout and export.layout.dimensions:
            entry, core = functions[loop_entry(export)], functions.get(export.core)
            functions[entry.name] = _versioned(entry, core, len(export.layout.dimensions))
    return with_functions(module, functions)


def _versioned(entry: Function, core: Function | None, dimensions: int) -> Function:
    if [op.name for op in entry.body.ops[-2:]] != ["for", "return"] or (core and not _can_be_copied(core)):
        return entry
    *before, loop, last = entry.body.ops
    short = Function(entry.name, Region((), (*copy_ops([loop], {}), last)), ())
    short = fuse_call(short, core) if core else short
    if callees(short) or not any(map(_fills_an_array, walk(short.body.ops[0].regions[0]))):
        return entry

    def mark(builder: Builder, op: Op) -> Sequence[Operand]:
        return builder.append(op._replace(attr=SHORT))

    builder = Builder()
    places = [builder.offset(entry.params[1], const(I64, 8 + 8 * index)) for index in range(dimensions)]
    extents = reduce(lambda a, b: builder.binary("or", a, b), [builder.load(I64, place) for place in places])
    arms = [Region((), (each, Op("yield"))) for each in (rewrite(short, mark, frozenset({"for"})).body.ops[0], loop)]
    builder.compound("if", [builder.binary("lt", extents, _LONG)], (), *arms, attr=FAST)
    return with_body(entry, Region(entry.params, (*before, *builder.ops, last)))


def _can_be_copied(core: Function) -> bool:
    leaves_from_loop = any(op.name in LOOPS and has_return(op) for op in walk(core.body))
    return fits(core.body, _LARGEST) and "alloc" not in core.operation_names and not leaves_from_loop


def _fills_an_array(op: Op) -> bool:
    """A kernel whose loops only reduce has no need of this: it is fused, and what is before them is done once."""
    return op.name == "for" and constant_iterations(op) is None and holds(op.regions[0], frozenset({"store"}))
