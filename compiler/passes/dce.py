"""Drops the operations, loop parameters, region results and functions that nothing observable depends on."""

from collections import defaultdict
from collections.abc import Sequence
from operator import is_
from typing import TypeVar

from ..ir.nodes import Function, Module, Op, Region, reachable
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, with_body, with_functions
from ..ir.types import Operand, Value

T = TypeVar("T")
_OBSERVABLE = (Effect.WRITES, Effect.EXITS)
_BOUNDS = {"if": 1, "for": 2, "loop": 0}  # how many of an operation's arguments are not initial values

# A value, or an operation with regions or effects by its `id`.
_Node = Operand | int


def drop_dead_code(module: Module) -> Module:
    return drop_unreachable_functions(map_functions(module, _sweep_function))


def drop_unreachable_functions(module: Module) -> Module:
    # Such a kernel stays marked as exported, so that it is compiled just as in a library for as long as it is called.
    spare = {each.core for each in module.exports if module.loops_only and each.layout}
    roots = [name for name, function in module.functions.items() if function.exported and name not in spare]
    return with_functions(module, reachable(module.functions, roots))


def _sweep_function(function: Function) -> Function:
    return with_body(function, _sweep(function.body, _mark(function.body), None, None))


def _receivers(op: Op, innermost_if: Op | None, innermost_loop: Op | None) -> Sequence[Operand]:
    """The values that take the arguments of a `yield`, `break` or `continue`."""
    target = innermost_if if op.name == "yield" else innermost_loop
    assert target
    return _carried(target) if op.name == "continue" else target.results


def _carried(loop: Op) -> Sequence[Value]:
    return loop.regions[0].params[loop.name == "for" :]


def _mark(body: Region) -> set[_Node]:
    needs: defaultdict[_Node, list[_Node]] = defaultdict(list)
    pending: list[_Node] = []

    def visit(region: Region, owner: int, innermost_if: Op | None, innermost_loop: Op | None) -> None:
        for op in region.ops:
            name, row = op.name, OPERATIONS[op.name]
            is_observable = row.effect in _OBSERVABLE and not row.removable
            if is_observable or name == "loop":  # a `loop` may never end, and a `for` always does
                pending.append(id(op))
            if op.regions:
                needs[id(op)] += (owner, *op.args[: _BOUNDS[name]])
                for result in op.results:
                    needs[result].append(id(op))
                if name != "if":
                    link_loop(op)
                for inner in op.regions:
                    visit(inner, id(op), *((op, innermost_loop) if name == "if" else (None, op)))
            elif is_observable:
                needs[id(op)] += (owner, *op.args)
            elif op.results:
                needs[op.results[0]] += op.args
            elif name != "unreachable":
                for receiver, arg in zip(_receivers(op, innermost_if, innermost_loop), op.args, strict=True):
                    needs[receiver].append(arg)
                if name != "yield":  # the branches that lead out of a live loop are live
                    needs[id(innermost_loop)].append(owner)

    def link_loop(loop: Op) -> None:
        for param, init in zip(_carried(loop), loop.args[_BOUNDS[loop.name] :], strict=True):
            needs[param].append(init)
        if loop.name == "for":
            for param, result in zip(_carried(loop), loop.results, strict=True):
                needs[param].append(result)
                needs[result].append(param)

    visit(body, id(body), None, None)
    live = set(pending)
    while pending:
        for node in needs.get(pending.pop(), ()):
            if node not in live:
                live.add(node)
                pending.append(node)
    needs.clear()  # or it would wait for the cycle collector, as `visit` refers to itself
    return live


def _sweep(region: Region, live: set[_Node], innermost_if: Op | None, innermost_loop: Op | None) -> Region:
    def kept(items: Sequence[T], deciders: Sequence[Operand]) -> tuple[T, ...]:
        return tuple([item for item, decider in zip(items, deciders, strict=True) if decider in live])

    ops: list[Op] = []
    for op in region.ops:
        if op.regions:
            if id(op) not in live:
                continue
            is_if, bounds = op.name == "if", _BOUNDS[op.name]
            regions = [_sweep(each, live, *((op, innermost_loop) if is_if else (None, op))) for each in op.regions]
            carried = () if is_if else _carried(op)
            args = (*op.args[:bounds], *kept(op.args[bounds:], carried))
            if len(args) < len(op.args):
                params = regions[0].params
                regions[0] = Region((*params[: len(params) - len(carried)], *kept(carried, carried)), regions[0].ops)
            results = kept(op.results, op.results)
            if len(results) < len(op.results) or any(a is not b for a, b in zip(regions, op.regions, strict=True)):
                op = Op(op.name, args, results, op.attr, tuple(regions))
        elif op.name in ("yield", "break", "continue"):
            args = kept(op.args, _receivers(op, innermost_if, innermost_loop))
            op = op if len(args) == len(op.args) else Op(op.name, args)
        elif op.results and id(op) not in live and op.results[0] not in live:
            continue
        ops.append(op)
    unchanged = len(ops) == len(region.ops) and all(map(is_, ops, region.ops))
    return region if unchanged else Region(region.params, tuple(ops))
