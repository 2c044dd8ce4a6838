"""Replaces a call with a copy of its callee, where that is small or is called from nowhere else."""

from collections import Counter
from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, Region, callees, reachable, walk
from ..ir.rewrite import copy_ops, map_functions, rewrite, with_functions
from ..ir.types import Operand, Type, Value
from .dce import drop_unreachable_functions

# In operations. Both are bounded so that the module grows in proportion to its size.
_SMALL = 24
_LARGEST_MOVED = 300
_DEEPEST_UNFOLDING = 7


def inline_calls(module: Module) -> Module:
    call_sites = Counter(name for function in module.functions.values() for name in callees(function))
    bodies: dict[str, Region] = {}  # of the functions to inline, each with its only `return` at its end
    functions: dict[str, Function] = {}
    # Callees come first, so a call that closes a cycle finds no body, and stays.
    for name, function in reachable(module.functions, list(module.functions)).items():
        functions[name] = function = _inline_into(function, bodies)
        limit = _LARGEST_MOVED if call_sites[name] == 1 and not function.exported else _SMALL
        if call_sites[name] and sum(1 for _ in walk(function.body)) <= limit:
            ops = single_exit(function.body.ops, function.results)
            if ops and ops[-1].name == "yield" and name not in callees(function):
                bodies[name] = Region(function.params, ops)
    return drop_unreachable_functions(with_functions(module, functions))


def unfold_recursion(module: Module) -> Module:
    """Inline a small function into itself. Most calls are near the leaves, and those are the ones that go."""
    return map_functions(module, _unfold)


def _unfold(function: Function) -> Function:
    sites = callees(function).count(function.name)
    if not sites or not (ops := single_exit(function.body.ops, function.results)) or ops[-1].name != "yield":
        return function
    body = Region(function.params, ops)
    size, copies = sum(1 for _ in walk(body)), 1
    for depth in range(1, _DEEPEST_UNFOLDING + 1):
        copies += sites**depth
        if copies * size > _LARGEST_MOVED:
            break
        function = _inline_into(function, {function.name: body})
    return function


def _inline_into(function: Function, bodies: dict[str, Region]) -> Function:
    def expand(builder: Builder, call: Op) -> Sequence[Operand] | None:
        if call.attr not in bodies:
            return None
        body = bodies[call.attr]
        *ops, last = copy_ops(body.ops, dict(zip(body.params, call.args, strict=True)))
        builder.ops += ops
        return last.args

    return rewrite(function, expand, frozenset({"call"}))


def has_return(op: Op) -> bool:
    return any(inner.name == "return" for region in op.regions for inner in walk(region))


def single_exit(ops: Sequence[Op], types: Sequence[Type]) -> tuple[Op, ...] | None:
    """`ops` ending in one `yield` of the results, by moving what follows an early return into the other arm.

    None where that would copy code, or leave a loop. Also for a function with local arrays: each call of it has its own
    only for the length of the call, and inlined they would pile up in the caller's frame.
    """
    for index, op in enumerate(ops):
        if op.name == "return":
            return (*ops[:index], Op("yield", op.args))
        if op.name == "alloc":
            return None
        if not has_return(op):
            continue
        if op.name != "if" or all(region.ops[-1].name == "yield" for region in op.regions):
            return None
        arms = [single_exit(_continued(region, op.results, ops[index + 1 :]), types) for region in op.regions]
        if not all(arms):
            return None
        results = tuple([Value(type_) for type_ in types])
        branch = Op("if", op.args, results, None, tuple(Region((), arm) for arm in arms if arm))
        return (*ops[:index], branch, Op("yield", results))
    return tuple(ops)


def _continued(arm: Region, results: Sequence[Value], rest: Sequence[Op]) -> Sequence[Op]:
    *ops, last = arm.ops
    return (*ops, *copy_ops(rest, dict(zip(results, last.args, strict=True)))) if last.name == "yield" else arm.ops
