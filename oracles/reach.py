"""What a function can reach, and other questions about a tree that need no types."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from . import tree as t
from .gpunames import SUBGROUP_FUNCTIONS, SUBGROUP_OPERATIONS
from .mathnames import EXACT


def prune(program: t.Program, entry: str) -> t.Program:
    """The program without the functions and constants that `entry` has no use for."""
    functions = {function.name: function for function in program.functions}
    constants = {constant.name: constant for constant in program.constants}
    pending: list[t.Node] = [functions.pop(entry)]
    while pending:
        for node in t.walk(pending.pop()):
            if isinstance(node, t.Call) and node.function in functions:
                pending.append(functions.pop(node.function))
            elif isinstance(node, t.Name) and node.name in constants:
                pending.append(constants.pop(node.name))
    return replace(
        program,
        functions=tuple(function for function in program.functions if function.name not in functions),
        constants=tuple(constant for constant in program.constants if constant.name not in constants),
    )


def is_called(program: t.Program, function: str) -> bool:
    return any(isinstance(node, t.Call) and node.function == function for node in t.walk(program))


def has_effects(root: t.Node) -> bool:
    return any(isinstance(node, t.Call | t.Walrus | t.Atomic) or is_collective(node) for node in t.walk(root))


def is_collective(node: t.Node) -> bool:
    """Whether the node is a barrier or a subgroup operation, at which invocations wait for each other."""
    return isinstance(node, t.GpuCall) and (node.name == "barrier" or node.name in SUBGROUP_OPERATIONS)


def needs_a_launch(node: t.Node) -> bool:
    """Whether only a workgroup kernel, or a helper of one, can have this node."""
    return isinstance(node, t.GpuCall | t.Atomic | t.Shared | t.Print)


def reaching(program: t.Program, is_wanted: Callable[[t.Node], bool]) -> set[str]:
    """The functions that have a wanted node, or call one that does, however indirectly."""
    found, callees = set(), {}
    for function in program.functions:
        nodes = list(t.walk(function))
        callees[function.name] = {node.function for node in nodes if isinstance(node, t.Call)}
        if any(map(is_wanted, nodes)):
            found.add(function.name)
    while more := {name for name, called in callees.items() if called & found} - found:
        found |= more
    return found


def uses_subgroups(program: t.Program, entry: str) -> bool:
    """Whether a launch of `entry` needs a subgroup size."""
    nodes = t.walk(prune(program, entry))
    return any(isinstance(node, t.GpuCall) and node.name in SUBGROUP_FUNCTIONS for node in nodes)


def can_print(program: t.Program, entry: str) -> bool:
    """Whether the printed text is among the results of `entry`."""
    return program.function(entry).kind == "workgroup" and t.contains(prune(program, entry), t.Print)


def names_in(root: t.Node) -> list[str]:
    """The name of each Name node, whether it is read or assigned to, parents first."""
    return [node.name for node in t.walk(root) if isinstance(node, t.Name)]


def input_names(program: t.Program, function: t.Function) -> set[str]:
    """The parameters that always hold what a caller outside the program gave."""
    if is_called(program, function.name):
        return set()
    names = {param.name for param in function.params if param.default is None}
    for node in t.walk(function):
        if isinstance(node, t.Walrus | t.Declare | t.ForRange | t.ForEach):
            names.discard(node.name)
        elif isinstance(node, t.Assign | t.AugAssign):
            targets = node.targets if isinstance(node, t.Assign) else (node.target,)
            names.difference_update(*map(names_in, targets))
    return names


def calls_math(program: t.Program) -> bool:
    """Whether the math mode may matter to the program. It knows no types, so `Oracle.uses_math` is the sharper test."""
    nodes = list(t.walk(program))
    if any(isinstance(node, t.Builtin) and node.name == "abs" for node in nodes) and _has_complex(nodes):
        return True
    return any(
        (isinstance(node, t.MathCall) and node.name not in EXACT)
        or (isinstance(node, t.Binary | t.AugAssign) and node.op == "**")
        for node in nodes
    )


def _has_complex(nodes: list[t.Node]) -> bool:
    for node in nodes:
        stated = getattr(node, "type", None) or getattr(node, "returns", None) or node
        dtype = getattr(stated, "dtype", stated)
        if getattr(dtype, "is_complex", False) or (isinstance(node, t.Literal) and isinstance(node.value, complex)):
            return True
    return False
