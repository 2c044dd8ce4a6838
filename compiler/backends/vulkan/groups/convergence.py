"""The pass after which all the invocations of a group reach each barrier and subgroup operation together.

`lockstep` does most of that. But a shader fails by returning, and an invocation that did so alone would leave the
others waiting. So each failure in a function with collectives first becomes a report and a plain `return`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from ....frontend.exits import escapes
from ....ir.builder import Builder
from ....ir.nodes import Function, Module, Op, Region, callees, reachable
from ....ir.operations import COLLECTIVES
from ....ir.rewrite import rewrite, rewrite_module
from ....ir.types import U32, Operand, zero
from ....lowering.workgroups.lockstep import has_collective, lockstep
from ..entries import status_of
from ..failures import catcher_name, fail_endless_loops
from ..intrinsics import report
from ..layout import Field


def keep_together(module: Module) -> Module:
    kernels = [
        function for function in module.functions.values() if not COLLECTIVES.isdisjoint(function.operation_names)
    ]
    if not kernels:
        return module
    functions, failing = dict(module.functions), _may_fail(module, kernels)

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "fail":
            _stop(builder, status_of(builder, op.attr))
            return []
        if op.attr not in failing:
            return None
        catcher = _catcher(functions[op.attr])
        functions[catcher.name] = catcher
        *results, status = builder.call(catcher.name, op.args, catcher.results)
        builder.if_(builder.binary("ne", status, 0), lambda: _stop(builder, status))
        return list(results)

    for kernel in kernels:
        functions[kernel.name] = rewrite(fail_endless_loops(kernel), rule, frozenset({"fail", "call"}))
    module = lockstep(replace(module, functions=functions), (Field,))
    return rewrite_module(module, _merge_before_repeating, frozenset({"loop", "for"}))


def _merge_before_repeating(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    """Vulkan has invocations meet again after a branch or a loop, but promises nothing of the target of a `continue`.

    `lockstep` may leave a divergent one after a loop's last collective, so that part becomes a loop that runs once.
    """
    (body,) = loop.regions
    tail = list(takewhile(lambda op: not has_collective([op]) and escapes([op]) <= {"continue"}, reversed(body.ops)))
    if not (has_collective([loop]) and escapes(tail[1:])):
        return None
    rest = Builder()
    carried = [param.type for param in body.params[loop.name == "for" :]]
    rest.effect("continue", *rest.compound("loop", (), carried, Region((), _breaking(tail[::-1]))))
    return builder.append(loop._replace(regions=(Region(body.params, (*body.ops[: -len(tail)], *rest.ops)),)))


def _breaking(ops: Sequence[Op]) -> tuple[Op, ...]:
    """`ops`, with `break` for each `continue` that leaves them."""

    def visit(op: Op) -> Op:
        if op.name == "if":
            return op._replace(regions=tuple(Region((), _breaking(arm.ops)) for arm in op.regions))
        return op._replace(name="break") if op.name == "continue" else op

    return tuple(map(visit, ops))


def _stop(builder: Builder, status: Operand) -> None:
    report(builder, status)
    builder.effect("return")


def _may_fail(module: Module, kernels: Sequence[Function]) -> set[str]:
    """The functions that can fail by the time that statuses are returned, when too deep a recursion does too."""
    seen, failing = set[str](), set[str]()
    # Callees come first, so one that has not been seen closes a cycle.
    for name, function in reachable(module.functions, [each.name for each in kernels]).items():
        calls_failing = any(callee in failing or callee not in seen for callee in callees(function))
        if calls_failing or "fail" in fail_endless_loops(function).operation_names:
            failing.add(name)
        seen.add(name)
    return failing


def _catcher(callee: Function) -> Function:
    """A function that gives the results of `callee`, and a status that `propagate_failures` will fill in."""
    builder = Builder()
    body = builder.region(
        [param.type for param in callee.params],
        lambda *params: (*builder.call(callee.name, params, callee.results), zero(U32)),
        "return",
    )
    return Function(catcher_name(callee.name), body, (*callee.results, U32))
