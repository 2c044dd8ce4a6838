"""Holds each float of a type that the target lacks as its bits, and computes on those in the runtime library."""

from collections.abc import Sequence

from .. import runtime
from ..ir.builder import Builder
from ..ir.nodes import Module, Op, Table
from ..ir.rewrite import map_functions, rewrite_module
from ..ir.types import BOOL, I32, I64, U64, UNSIGNED_OF_WIDTH, Const, Operand, Type, const
from .legalize import Target, link_runtime
from .retype import Parts, retype

_ARITHMETIC = frozenset(
    {"add", "sub", "mul", "div", "neg", "sqrt", "floor", "ceil", "rint", "eq", "ne", "lt", "le", "convert"}
)


def emulate(module: Module, target: Target, math: str) -> Module:
    """Also calls routines for what cannot be done on a 64-bit integer a word at a time, if the target lacks those."""
    floats = {type_ for type_ in target.lacks if type_.is_float}

    def call_routine(builder: Builder, op: Op) -> Sequence[Operand] | None:
        types = {op.args[0].type, op.results[0].type}
        if op.name == "quot" and types <= target.lacks:
            routine = "signed_quotient" if I64 in types else "unsigned_quotient"
            return [runtime.call(builder, "emulated", routine, *op.args)]
        if types & target.lacks and any(type_.is_float for type_ in types):
            return [_on_bits(builder, op)]
        return None

    def as_bits(builder: Builder, op: Op, args: list[Parts]) -> list[Parts] | None:
        if op.name == "bitcast" and floats & {op.args[0].type, op.results[0].type}:
            return args
        if op.name == "load" and op.attr in floats:
            return [(builder.load(_bits_type(op.attr), *args[0]),)]
        if op.name == "store" and op.attr in floats:
            builder.store(*args[0], *args[1])
            return []
        if op.name == "lookup" and op.attr.type in floats:
            table = Table(op.attr.name, _bits_type(op.attr.type), op.attr.bits)
            return [(builder.op("lookup", table.type, *args[0], attr=table),)]
        return None

    called = rewrite_module(module, call_routine, _ARITHMETIC | {"quot"})
    parts = {type_: (_bits_type(type_),) for type_ in floats}
    return link_runtime(map_functions(called, lambda each: retype(each, parts, as_bits)), target, math)


def _bits_type(type_: Type) -> Type:
    return UNSIGNED_OF_WIDTH[type_.bits]


def _on_bits(builder: Builder, op: Op) -> Operand:
    """An operation that takes or gives a float, by way of its bits."""
    source, result = op.args[0].type, op.results[0].type
    width = const(I32, source.bits if source.is_float else result.bits)

    def convert(operand: Operand, type_: Type) -> Operand:
        return operand if operand.type is type_ else builder.op("convert", type_, operand)

    def routine(name: str, *args: Operand) -> Operand:
        return runtime.call(builder, "emulated", name, *args, width)

    def bits(operand: Operand) -> Operand:
        if isinstance(operand, Const):
            return Const(U64, operand.bits)
        return convert(builder.op("bitcast", _bits_type(source), operand), U64)

    sign = 1 << (source.bits - 1)
    args = [bits(arg) if source.is_float else convert(arg, I64 if source.signed else U64) for arg in op.args]
    match op.name:
        case "convert" if not source.is_float:
            answer = routine("from_signed" if source.signed else "from_unsigned", *args)
        case "convert":
            answer = routine("resize" if result.is_float else "to_integer", *args)
        case "neg":
            answer = builder.binary("xor", args[0], sign)
        case "sub":
            answer = routine("add", args[0], builder.binary("xor", args[1], sign))
        case "ne":
            answer = builder.negate(routine("eq", *args))
        case name:
            answer = routine(name, *args)
    if result is BOOL or not result.is_float:
        return convert(answer, result)
    return builder.op("bitcast", result, convert(answer, _bits_type(result)))
