"""Holds each 8- and 16-bit integer in 32 bits, sign- or zero-extended, and wraps it where it could overflow."""

from collections.abc import Sequence
from dataclasses import replace

from ..ir.nodes import Function, Module, Op, Region, walk
from ..ir.rewrite import map_functions
from ..ir.types import I8, I16, I32, U8, U16, U32, Const, Operand, Type, Value, const

WIDER = {I8: I32, I16: I32, U8: U32, U16: U32}
_MAY_OVERFLOW = frozenset({"add", "sub", "mul", "shl"})


def widen_integers(module: Module) -> Module:
    return map_functions(module, _widen)


def _widen(function: Function) -> Function:
    operands = (operand for op in walk(function.body) for operand in (*op.args, *op.results))
    types = {*function.results, *(operand.type for operand in (*function.params, *operands))}
    if types.isdisjoint(WIDER):
        return function
    results = tuple(WIDER.get(type_, type_) for type_ in function.results)
    return replace(function, body=_Widener().region(function.body), results=results)


def _may_leave_range(op: Op, type_: Type) -> bool:
    if op.name != "convert":
        return op.name in _MAY_OVERFLOW
    source = op.args[0].type
    return source.is_integer and not (type_.min <= source.min and source.max <= type_.max)


class _Widener:
    def __init__(self) -> None:
        self.widened: dict[Operand, Operand] = {}

    def define(self, values: Sequence[Value]) -> tuple[Value, ...]:
        wide = tuple([Value(WIDER[value.type]) if value.type in WIDER else value for value in values])
        self.widened.update(zip(values, wide, strict=True))
        return wide

    def use(self, operand: Operand) -> Operand:
        if type(operand) is Const:
            return const(WIDER[operand.type], operand.value) if operand.type in WIDER else operand
        return self.widened[operand]

    def region(self, region: Region) -> Region:
        params = self.define(region.params)
        ops: list[Op] = []
        for op in region.ops:
            args = tuple([self.use(arg) for arg in op.args])
            regions = tuple([self.region(inner) for inner in op.regions])
            results = self.define(op.results)
            if op.name == "convert" and args[0].type is results[0].type:
                self.widened[op.results[0]] = args[0]
            else:
                ops.append(Op(op.name, args, results, op.attr, regions))
            if op.results and (type_ := op.results[0].type) in WIDER and _may_leave_range(op, type_):
                unwrapped = self.widened[op.results[0]]
                ops.append(Op("narrow", (unwrapped,), self.define(op.results), type_))
        return Region(params, tuple(ops))
