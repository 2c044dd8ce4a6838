"""Removes `fail`. A shader cannot abort, so each function that can fail returns a status after its results."""

from dataclasses import replace

from ...ir.builder import Builder
from ...ir.nodes import Failure, Function, Module, Op, callees, reachable, walk
from ...ir.operations import OPERATIONS, Effect
from ...ir.rewrite import rewrite, rewrite_module
from ...ir.types import TRUE, U32, Operand, zero
from .entries import status_of

_ENDLESS = Failure("endless", "the kernel entered a loop that has no way out")


def propagate_failures(module: Module) -> Module:
    """Turn each `fail` into a status that is returned up the calls. The module must have no recursion."""
    functions = dict(rewrite_module(module, _fail_if_endless, frozenset({"loop"})).functions)
    failing: set[str] = set()
    for name, function in reachable(functions, list(functions)).items():
        if any(op.name == "fail" for op in walk(function.body)) or not failing.isdisjoint(callees(function)):
            failing.add(name)
            functions[name] = _with_status(function, failing)
    return replace(module, functions=functions)


def _fail_if_endless(builder: Builder, loop: Op) -> None:
    """Give a loop with no exit a `fail`, or a driver may drop it and go on with an undefined result."""
    if not any(op.name == "break" or OPERATIONS[op.name].effect is Effect.EXITS for op in walk(loop.regions[0])):
        builder.exit_if(TRUE, "fail", attr=_ENDLESS)


def _with_status(function: Function, failing: set[str]) -> Function:
    unused = [zero(type_) for type_ in function.results]

    def rule(builder: Builder, op: Op) -> list[Operand] | None:
        if op.name == "return":
            builder.effect("return", *op.args, zero(U32))
            return []
        if op.name == "fail":
            builder.effect("return", *unused, status_of(builder, op.attr))
            return []
        if op.attr not in failing:
            return None
        *results, status = builder.call(op.attr, op.args, [*(result.type for result in op.results), U32])
        builder.exit_if(builder.binary("ne", status, 0), "return", *unused, status)
        return list(results)

    rewritten = rewrite(function, rule, frozenset({"return", "fail", "call"}))
    return replace(rewritten, results=(*function.results, U32))
