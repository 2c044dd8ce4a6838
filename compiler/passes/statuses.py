"""Removes `fail`, for a backend that cannot abandon a run: a function that can fail returns a status instead."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from ..ir.builder import Builder
from ..ir.nodes import Failure, Function, Module, Op, callees
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import U32, Operand, zero

StatusOf = Callable[[Builder, Failure], Operand]  # gives a failure's U32, which is never 0


def failing_functions(module: Module) -> set[str]:
    """The names of the functions that can reach a `fail`."""
    pending = [name for name, function in module.functions.items() if "fail" in function.operation_names]
    callers, failing = defaultdict(list), set(pending)
    for name, function in module.functions.items() if failing else ():
        for callee in callees(function):
            callers[callee].append(name)
    while pending:
        found = set(callers[pending.pop()]) - failing
        failing |= found
        pending += found
    return failing


def return_statuses(module: Module, status_of: StatusOf) -> Module:
    """Give each of the `failing_functions` a last result: the status of its failure, or 0."""
    failing = failing_functions(module)
    return map_functions(module, lambda each: _with_status(each, failing, status_of) if each.name in failing else each)


def _with_status(function: Function, failing: set[str], status_of: StatusOf) -> Function:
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
