"""Replaces `base + i * stride` with an address that each iteration moves on by the stride.

Inner loops come first, so the address at which one starts is reduced in turn by the loop round it.
"""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, walk
from ...ir.rewrite import rewrite
from ...ir.types import PTR, Operand, Value
from .affine import Forms, Line, plus
from .shapes import COLD, fits, pruned, rewrite_counted_loops

_LARGEST = 400
_MOST_POINTERS = 8


class _Pointer(NamedTuple):
    """Serves every address in one array that moves by its step."""

    param: Value
    line: Line


def reduce_strength(module: Module) -> Module:
    return rewrite_counted_loops(module, _reduce)


def _reduce(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    (body,) = loop.regions
    if loop.attr == COLD or not fits(body, _LARGEST):
        return None
    forms, ops = Forms(loop), list(walk(body))
    lines: dict[Operand, Line] = {
        op.results[0]: line for op in ops if op.name == "offset" and (line := forms.line(op.results[0])) and line.step
    }
    pointers: dict[Hashable, _Pointer] = {}
    places: dict[Operand, tuple[Value, Operand]] = {}
    # An address that only leads to another in `lines` needs no pointer.
    for address in (arg for op in ops if lines.keys().isdisjoint(op.results) for arg in op.args if arg in lines):
        line = lines[address]
        key = forms.root(line.first), frozenset(line.step.items())
        if key in pointers or len(pointers) < _MOST_POINTERS:
            pointer = pointers.setdefault(key, _Pointer(Value(PTR), line))
            places[address] = pointer.param, forms.emit(builder, plus(line.first, pointer.line.first, -1))
    if not pointers:
        return None

    def from_pointer(inner: Builder, op: Op) -> Sequence[Operand] | None:
        if op.results[0] not in places:
            return None
        param, distance = places[op.results[0]]
        return [param if distance == forms.emit(builder, {}) else inner.offset(param, distance)]

    steps = {pointer.param: forms.emit(builder, pointer.line.step) for pointer in pointers.values()}
    firsts = [forms.emit(builder, pointer.line.first) for pointer in pointers.values()]
    moved = _handing_on(rewrite(Function("", body, ()), from_pointer, frozenset({"offset"})).body, steps)
    region = pruned(Region((*body.params, *steps), moved.ops))
    types = [param.type for param in region.params[1:]]
    return builder.compound("for", (*loop.args, *firsts), types, region, attr=loop.attr)[: len(loop.results)]


def _handing_on(region: Region, steps: dict[Value, Operand]) -> Region:
    builder = Builder()
    for op in region.ops:
        if op.name == "if":
            op = op._replace(regions=tuple([_handing_on(arm, steps) for arm in op.regions]))
        elif op.name == "continue":
            op = Op(op.name, (*op.args, *(builder.offset(pointer, step) for pointer, step in steps.items())))
        elif op.name == "break":
            op = Op(op.name, (*op.args, *steps))
        builder.ops.append(op)
    return Region((), tuple(builder.ops))
