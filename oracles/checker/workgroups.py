"""The rules of workgroup kernels that need no types: who may call whom, and where a shared array may be made."""

from __future__ import annotations

from .. import tree as t
from ..errors import KernelError
from ..reach import is_collective, prune, reaching


def check_workgroups(program: t.Program, launched: set[str]) -> None:
    """Raises KernelError if a rule is broken. `launched` are the functions that reach `print` or `gpu`."""
    kernels = {function.name for function in program.functions if function.kind == "workgroup"}
    waiting = reaching(program, is_collective)
    for function in program.functions:
        if broken := _broken_rule(program, function, kernels, launched, waiting):
            raise KernelError(broken[0], f"{function.name} {broken[1]}", function.file, function.line)


def shared_arrays(function: t.Function) -> list[tuple[str, t.Shared]]:
    """The arrays that the function's outermost block makes with `gpu.shared`, each after its name."""
    found = []
    for statement in function.body:
        match statement:
            case t.Assign((t.Name(name),), t.Shared() as shared) | t.Declare(name, _, t.Shared() as shared):
                found.append((name, shared))
    return found


def _broken_rule(
    program: t.Program, function: t.Function, kernels: set[str], launched: set[str], waiting: set[str]
) -> tuple[str, str] | None:
    """The code of the first rule that the function breaks, and the rest of a sentence about it."""
    nodes = list(t.walk(function))
    callees = {node.function for node in nodes if isinstance(node, t.Call)}
    if function.name in launched and not kernels and not t.contains(program, t.GpuCall, t.Atomic, t.Shared):
        return "PP900", "prints, which only workgroup kernels and their helpers can"
    if callees & kernels:
        return "PP302", "calls a workgroup kernel, which can only be launched"
    if function.is_ufunc and function.name in launched:
        return "PP302", "is a ufunc, so it can reach neither `print` nor a function of `gpu`"
    allowed = len(shared_arrays(function)) if function.name in kernels else 0
    if sum(isinstance(node, t.Shared) for node in nodes) > allowed:
        return "PP302", "has a gpu.shared that is not assigned to a name in a kernel's outermost block"
    for callee in callees & waiting:
        if any(each.name == function.name for each in prune(program, callee).functions):
            return "PP900", "is recursive, so it can reach neither a barrier nor a subgroup operation"
    return None
