"""Flattens control flow that is nested too deeply for lavapipe, which ignores every condition past the 80th level."""

from collections.abc import Mapping, Sequence, Set

from ...ir.builder import Builder
from ...ir.nodes import Function, Module, Op, Region, reachable, walk_level
from ...ir.operations import COLLECTIVES
from ...ir.rewrite import rewrite_module, with_functions
from ...ir.types import FALSE, Operand
from .cutoff import checked_main
from .entries import element_name, main_name
from .machine import as_machine
from .outlining import outline

_DEEPEST = 72  # The driver's 80, less the shader's `main` and the branches that the driver adds of its own.
_SHALLOW = 32  # What is nested no deeper than this stays structured inside the state machine.
_UNIFORM_TREES = 6  # The depth of trees in a machine that calls other machines.
_NESTING_JUMPS = frozenset({"return", "continue"})
_DECOY_ENDING = ["opaque", "xor", "if", "continue"]  # what `_end_with_continue` appends


def flatten_deep_nesting(module: Module) -> Module:
    module = rewrite_module(module, _end_with_continue, frozenset({"loop"}))
    depths = _Depths(module.functions)
    functions = dict(module.functions)
    for export in module.exports:
        name = element_name(export)
        if depths.of_function.get(name, 0) > _DEEPEST:
            reached = reachable(module.functions, [name]).values()
            kernel = next((each for each in reached if not COLLECTIVES.isdisjoint(each.operation_names)), None)
            rebuilt = (
                _round_collectives(kernel, module.functions) if kernel else _flattened(name, module.functions, depths)
            )
            functions.update((function.name, function) for function in rebuilt)
            functions[main_name(export)] = checked_main(export, functions[name])
    return with_functions(module, functions)


def _end_with_continue(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    """Has a loop with many ways out end with a `continue` that is never reached.

    That is much cheaper to compile than a machine.
    """
    (body,) = loop.regions
    *ops, last = body.ops
    if last.name != "break" or sum(op.name == "break" for op in walk_level(body)) <= _SHALLOW:
        return None
    tail = Builder()
    tail.exit_if(tail.negate(tail.unary("opaque", FALSE)), "break", *last.args)
    tail.effect("continue", *body.params)
    return builder.append(loop._replace(regions=(Region(body.params, (*ops, *tail.ops)),)))


def _flattened(name: str, functions: Mapping[str, Function], depths: "_Depths") -> list[Function]:
    """A machine for the function and its deep callees, and the function that starts it."""
    reached = reversed(reachable(functions, [name]).values())
    group = [function for function in reached if depths.of_function[function.name] > _SHALLOW]
    return as_machine(group, lambda op: depths.of_op.get(id(op), 0) > _SHALLOW, len(group))[:2]


def _round_collectives(kernel: Function, functions: Mapping[str, Function]) -> list[Function]:
    """In one machine, invocations would come to a barrier in different iterations. So what diverges gets its own."""
    outer, inner, parts = outline(kernel)
    functions = {**functions, **{part.name: part for part in parts}}
    depths = _Depths(functions)
    deep = [part.name for part in parts if depths.of_function[part.name] > _SHALLOW]
    machines = [function for name in deep for function in _flattened(name, functions, depths)]
    return [outer, *as_machine([inner], lambda op: bool(op.regions), 1, tree_depth=_UNIFORM_TREES), *parts, *machines]


class _Depths:
    """How deep each function and operation will be once the driver has inlined its calls.

    The driver turns `if c: return` or `if c: continue` into a branch round all that follows, so each adds a level too.
    So does `if c: break`, in a loop that it finds to run only once.
    """

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.of_function: dict[str, int] = {}
        self.of_op: dict[int, int] = {}
        for name, function in reachable(functions, list(functions)).items():
            self.of_function[name], _ = self._measure(function.body, _NESTING_JUMPS)

    def _measure(self, region: Region, jumps: Set[str]) -> tuple[int, set[str]]:
        """The region's depth, and which of `jumps` can leave it."""
        deepest, level, exits = 0, 0, {region.ops[-1].name} & jumps
        for op in region.ops:
            if op.name == "call":
                depth, leaving = self.of_function[op.attr], set()
            elif op.regions:
                inner = [self._measure(each, _jumps_in(each) if op.name == "loop" else jumps) for each in op.regions]
                depth = 1 + max(each for each, _ in inner)
                leaving = {way for _, ways in inner for way in ways if way == "return" or op.name != "loop"}
            else:
                continue
            self.of_op[id(op)] = depth
            deepest = max(deepest, level + depth)
            level += bool(leaving)
            exits |= leaving
        return deepest, exits


def _jumps_in(body: Region) -> Set[str]:
    """The jumps that add a level in the body of a loop. With constants folded, almost any loop may run only once."""
    has_decoy_ending = [op.name for op in body.ops[-len(_DECOY_ENDING) :]] == _DECOY_ENDING
    return _NESTING_JUMPS if has_decoy_ending else _NESTING_JUMPS | {"break"}
