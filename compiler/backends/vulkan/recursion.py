"""Removes recursion, which SPIR-V forbids."""

from collections.abc import Mapping

from ...ir.nodes import Failure, Function, Module, callees, reachable
from ...ir.rewrite import with_functions
from .machine import as_machine

MAX_DEPTH = 1000  # calls active at once within one cycle of functions, as in CPython by default
_TOO_DEEP = Failure("depth", f"recursion went deeper than the Vulkan backend's limit of {MAX_DEPTH} calls")


def remove_recursion(module: Module) -> Module:
    functions = dict(module.functions)
    for names in _cycles(module.functions):
        group = [functions[name] for name in names]
        rebuilt = as_machine(
            group, lambda op, names=frozenset(names): op.name == "call" and op.attr in names, MAX_DEPTH, _TOO_DEEP
        )
        functions.update((function.name, function) for function in rebuilt)
    return with_functions(module, functions)


def _cycles(functions: Mapping[str, Function]) -> list[list[str]]:
    """The strongly connected groups of the call graph that have a cycle, by Kosaraju's algorithm."""
    callers: dict[str, list[str]] = {name: [] for name in functions}
    for name, function in functions.items():
        for callee in callees(function):
            callers[callee].append(name)
    groups, placed = [], set()
    for root in reversed(reachable(functions, list(functions))):
        if root in placed:
            continue
        group = [root]
        placed.add(root)
        for name in group:
            fresh = [caller for caller in dict.fromkeys(callers[name]) if caller not in placed]
            placed.update(fresh)
            group += fresh
        if len(group) > 1 or root in callers[root]:
            groups.append(group)
    return groups
