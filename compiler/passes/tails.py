"""Turns a function's calls of itself into a loop, where nothing but an integer sum or product is left to do after one.

Those wrap, so they may be done in any order: the loop carries the part that is known, and applies it on the way out.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, Region, callees
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, with_body
from ..ir.types import Operand, Value, const
from .inline import single_exit

_IDENTITIES = {"add": 0, "mul": 1}


class _TailCall(NamedTuple):
    """`before`, and then the call with `args`. If there is an `operation`, it combines the result with `term`."""

    before: Sequence[Op]
    args: Sequence[Operand]
    operation: str = ""
    term: Operand | None = None


def loop_tail_calls(module: Module) -> Module:
    return map_functions(module, _as_loop)


def _as_loop(function: Function) -> Function:
    if function.name not in callees(function) or not (ops := single_exit(function.body.ops, function.results)):
        return function
    calls = [_tail_call(path, function.name) for path in _last_stretches(ops)]
    if all(calls) or not any(calls):
        return function
    operation = next((call.operation for call in calls if call and call.operation), "")
    totals = [Value(function.results[0])] if operation else []

    def ended(ops: Sequence[Op]) -> Region:
        builder, call = Builder(), _tail_call(ops, function.name)
        if branch := _last_branch(ops):
            builder.ops += *ops[:-2], branch._replace(results=(), regions=tuple([ended(a.ops) for a in branch.regions]))
            builder.effect("unreachable")
        elif call and call.operation in ("", operation):
            builder.ops += call.before
            following = [builder.binary(operation, totals[0], call.term)] if call.term else totals
            builder.effect("continue", *call.args, *following)
        elif ops[-1].name == "yield":
            builder.ops += ops[:-1]
            results = [builder.binary(operation, totals[0], ops[-1].args[0])] if totals else ops[-1].args
            builder.effect("break", *results)
        else:
            builder.ops += ops
        return Region((), tuple(builder.ops))

    builder, params = Builder(), tuple([Value(param.type) for param in function.params])
    inits = *params, *(const(total.type, _IDENTITIES[operation]) for total in totals)
    body = Region((*function.params, *totals), ended(ops).ops)
    builder.effect("return", *builder.compound("loop", inits, function.results, body))
    return with_body(function, Region(params, tuple(builder.ops)))


def _last_branch(ops: Sequence[Op]) -> Op | None:
    """The `if` whose results `ops` end by yielding, if there is one."""
    is_last = len(ops) > 1 and ops[-2].name == "if" and ops[-1] == Op("yield", ops[-2].results)
    return ops[-2] if is_last else None


def _last_stretches(ops: Sequence[Op]) -> list[Sequence[Op]]:
    """The arms that yield the function's results."""
    if branch := _last_branch(ops):
        return [stretch for arm in branch.regions for stretch in _last_stretches(arm.ops)]
    return [ops] if ops[-1].name == "yield" else []


def _tail_call(ops: Sequence[Op], name: str) -> _TailCall | None:
    *work, last = ops
    place = max((at for at, op in enumerate(work) if OPERATIONS[op.name].effect is not Effect.PURE), default=None)
    if last.name != "yield" or place is None or (work[place].name, work[place].attr) != ("call", name):
        return None
    call, after = work[place], work[place + 1 :]
    if not after:
        return _TailCall(work[:place], call.args) if last.args == call.results else None
    *between, combining = after
    if combining.name not in _IDENTITIES or last.args != combining.results or not last.args[0].type.is_integer:
        return None
    terms = [arg for arg in combining.args if arg not in call.results]
    if len(terms) != 1 or any(arg in call.results for op in between for arg in op.args):
        return None
    return _TailCall([*work[:place], *between], call.args, combining.name, terms[0])
