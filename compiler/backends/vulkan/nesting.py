"""Flattens control flow that is nested too deeply for lavapipe, which ignores every condition past the 80th level."""

from collections.abc import Mapping

from ...ir.nodes import Function, Module, Region, reachable
from ...ir.operations import COLLECTIVES
from ...ir.rewrite import with_functions
from .cutoff import checked_main
from .entries import element_name, main_name
from .machine import as_machine
from .outlining import outline

_DEEPEST = 72  # The driver's 80, less the shader's `main` and the branches that the driver adds of its own.
_SHALLOW = 32  # What is nested no deeper than this stays structured inside the state machine.
_UNIFORM_TREES = 6  # The depth of trees in a machine that calls other machines.


def flatten_deep_nesting(module: Module) -> Module:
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
    """

    def __init__(self, functions: Mapping[str, Function]) -> None:
        self.of_function: dict[str, int] = {}
        self.of_op: dict[int, int] = {}
        for name, function in reachable(functions, list(functions)).items():
            self.of_function[name], _ = self._measure(function.body)

    def _measure(self, region: Region) -> tuple[int, set[str]]:
        """The region's depth, and which of `return` and `continue` can leave it."""
        deepest, level, exits = 0, 0, {region.ops[-1].name} & {"return", "continue"}
        for op in region.ops:
            if op.name == "call":
                depth, leaving = self.of_function[op.attr], set()
            elif op.regions:
                inner = [self._measure(each) for each in op.regions]
                depth = 1 + max(each for each, _ in inner)
                leaving = {way for _, ways in inner for way in ways if way == "return" or op.name != "loop"}
            else:
                continue
            self.of_op[id(op)] = depth
            deepest = max(deepest, level + depth)
            level += bool(leaving)
            exits |= leaving
        return deepest, exits
