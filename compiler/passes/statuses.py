"""Removes `fail`, for a backend that cannot abandon a run: a function that can fail returns a status instead."""

from collections.abc import Callable, Collection
from dataclasses import replace

from ..ir.builder import Builder
from ..ir.nodes import Failure, Function, Module, Op, reaching
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import U32, Operand, zero

StatusOf = Callable[[Builder, Failure], Operand]  # gives a failure's U32, which is never 0


def failing_functions(module: Module, catchers: Collection[str] = ()) -> set[str]:
    """The names of the functions that can reach a `fail`, other than through one of `catchers`."""
    return reaching({name: each for name, each in module.functions.items() if name not in catchers}, ["fail"])


def return_statuses(module: Module, status_of: StatusOf, catchers: Collection[str] = ()) -> Module:
    """Give each of the `failing_functions` a last result: the status of its failure, or 0.

    Each of `catchers` has that result already, and its callers decide what to do about it.
    """
    failing = failing_functions(module, catchers)

    def transform(function: Function) -> Function:
        if function.name in catchers:
            return _passing_on(function, failing, status_of, frozenset({"call"}))
        if function.name not in failing:
            return function
        extended = replace(function, results=(*function.results, U32))
        return _passing_on(extended, failing, status_of, frozenset({"return", "fail", "call"}))

    return map_functions(module, transform)


def _passing_on(function: Function, failing: set[str], status_of: StatusOf, rewritten: frozenset[str]) -> Function:
    unused = [zero(type_) for type_ in function.results[:-1]]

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

    return rewrite(function, rule, rewritten)
