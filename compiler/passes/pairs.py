"""Returns a function's second result through memory, for a target whose calls have only one."""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, Region
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import F64, PTR, Operand, Value


def return_pairs_in_memory(module: Module) -> Module:
    return map_functions(module, _convert)


def _convert(function: Function) -> Function:
    own_slot, callers_slot = Value(PTR), Value(PTR)
    calls_for_pair = False

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        nonlocal calls_for_pair
        if op.name == "return" and len(op.args) == 2:
            builder.store(callers_slot, op.args[1])
            builder.effect("return", op.args[0])
            return ()
        if op.name == "call" and len(op.results) == 2:
            calls_for_pair = True
            first, second = (result.type for result in op.results)
            return *builder.call(op.attr, (*op.args, own_slot), [first]), builder.load(second, own_slot)
        return None

    function = rewrite(function, rule, frozenset({"return", "call"}))
    params, ops = function.body
    if calls_for_pair:
        function = replace(function, body=Region(params, ops := (Op("alloc", (), (own_slot,), F64.size), *ops)))
    if len(function.results) == 2:
        function = replace(function, body=Region((*params, callers_slot), ops), results=function.results[:1])
    return function
