"""Puts a kernel's body in place of its call in the ufunc loop. The kernel is exported too, so this is a copy."""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk
from ...ir.rewrite import copy_ops, rewrite, with_functions
from ...ir.types import Operand
from ...passes.dce import drop_unreachable_functions
from ...passes.inline import has_return, single_exit
from ...passes.loops.shapes import LOOPS, fits
from .entries import loop_entry

# Past these sizes the call is a small part of the work. A loop does much work for its size.
_LARGEST = 120
_LARGEST_WITH_LOOPS = 32
# Each output is three arguments, so a call with many spends its time on filling the stack.
_FEW_ARGUMENTS, _FOR_AN_ARGUMENT = 16, 12


def fuse_kernels(module: Module) -> Module:
    functions = dict(module.functions)
    for export in module.exports:
        # A kernel that passes a Float16 is exported through another function, so `inline` may have taken it already.
        if export.layout and (core := functions.get(export.core)) and _is_worth_fusing(core):
            functions[loop_entry(export)] = fuse_call(functions[loop_entry(export)], core)
    return drop_unreachable_functions(with_functions(module, functions))


def _is_worth_fusing(core: Function) -> bool:
    on_stack = max(len(core.params) - _FEW_ARGUMENTS, 0)
    if not fits(core.body, _LARGEST + _FOR_AN_ARGUMENT * on_stack) or "alloc" in core.operation_names:
        return False
    loops = [op for op in walk(core.body) if op.name in LOOPS]
    if any(map(has_return, loops)):
        return False
    # A loop that fills an array is long, or else is unrolled or vectorized, which is dear to do twice.
    only_reduces = all(loop.results for loop in loops)
    return not loops or on_stack > 0 or (only_reduces and fits(core.body, _LARGEST_WITH_LOOPS))


def fuse_call(entry: Function, core: Function) -> Function:
    """`entry` with the body of `core` in place of each call of it. No `return` of `core` may be inside a loop."""

    def expand(builder: Builder, call: Op) -> Sequence[Operand] | None:
        if call.attr != core.name:
            return None
        ops = copy_ops(core.body.ops, dict(zip(core.params, call.args, strict=True)))
        straight = single_exit(ops, core.results)
        if straight and straight[-1].name == "yield":
            builder.ops += straight[:-1]
            return straight[-1].args
        if not any(op.name == "return" for op in walk(core.body)):
            return None
        # A loop that never repeats lets every `return` jump to one place.
        return builder.compound("loop", (), core.results, _returns_as_breaks(Region((), ops)))

    return rewrite(entry, expand, frozenset({"call"}))


def _returns_as_breaks(region: Region) -> Region:
    *ops, last = region.ops
    ops = [op._replace(regions=tuple(map(_returns_as_breaks, op.regions))) if op.name == "if" else op for op in ops]
    return Region((), (*ops, Op("break", last.args) if last.name == "return" else last))
