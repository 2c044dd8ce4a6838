"""Holds each 8- and 16-bit integer in 32 bits, sign- or zero-extended, and wraps it where it could overflow."""

from collections.abc import Sequence
from dataclasses import replace
from operator import is_

from ..ir.nodes import Function, Module, Op, Region
from ..ir.operations import OPERATIONS
from ..ir.rewrite import map_functions
from ..ir.types import I8, I16, I32, U8, U16, U32, Const, Operand, Type, Value, const

WIDER = {I8: I32, I16: I32, U8: U32, U16: U32}


def widen_integers(module: Module) -> Module:
    return map_functions(module, _widen)


def _widen(function: Function) -> Function:
    body = _Widener().region(function.body)
    results = tuple(WIDER.get(type_, type_) for type_ in function.results)
    if body is function.body and results == function.results:
        return function
    return replace(function, body=body, results=results)


def _has_narrow(operands: Sequence[Operand]) -> bool:
    for operand in operands:  # noqa: SIM110 - `any` takes twice as long, and this is asked of every operation
        if operand.type in WIDER:
            return True
    return False


def _may_leave_range(op: Op, type_: Type) -> bool:
    if op.name != "convert":
        return not OPERATIONS[op.name].stays_in_range
    source = op.args[0].type
    return source.is_integer and not (type_.min <= source.min and source.max <= type_.max)


class _Widener:
    def __init__(self) -> None:
        self.widened: dict[Operand, Operand] = {}

    def define(self, values: Sequence[Value]) -> tuple[Value, ...]:
        wide = tuple([Value(WIDER[value.type]) if value.type in WIDER else value for value in values])
        self.widened.update([(old, new) for old, new in zip(values, wide, strict=True) if old is not new])
        return wide

    def use(self, operand: Operand) -> Operand:
        if type(operand) is Const:
            return const(WIDER[operand.type], operand.value) if operand.type in WIDER else operand
        return self.widened.get(operand, operand)

    def region(self, region: Region) -> Region:
        params = self.define(region.params) if _has_narrow(region.params) else region.params
        ops: list[Op] = []
        untouched = self.widened.keys().isdisjoint
        for op in region.ops:
            regions = op.regions and tuple(map(self.region, op.regions))
            if untouched(op.args) and not _has_narrow(op.args + op.results) and all(map(is_, regions, op.regions)):
                ops.append(op)
                continue
            args, results = tuple(map(self.use, op.args)), self.define(op.results)
            if op.name == "convert" and args[0].type is results[0].type:
                self.widened[op.results[0]] = args[0]
            else:
                ops.append(Op(op.name, args, results, op.attr, regions))
            if op.results and (type_ := op.results[0].type) in WIDER and _may_leave_range(op, type_):
                unwrapped = self.widened[op.results[0]]
                ops.append(Op("narrow", (unwrapped,), self.define(op.results), type_))
        unchanged = params is region.params and len(ops) == len(region.ops) and all(map(is_, ops, region.ops))
        return region if unchanged else Region(params, tuple(ops))
