"""Does in 32 bits the 64-bit arithmetic that needs no more: a vector holds twice as many, and a scalar is not extended.

An integer literal is an Int64, so most arithmetic on small integers is in 64 bits. Each such operation whose operands
all come from 32 bits gets a twin, which gives its lower half. A use that needs only that half takes the twin.

An 8- or 16-bit result is not wrapped if all its uses ignore the bits above those.
"""

from collections import defaultdict
from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, walk
from ..ir.operations import COMPARISONS
from ..ir.rewrite import map_functions, rewrite, with_body
from ..ir.types import I32, I64, NARROW, U32, U64, Const, Operand, Type, const
from .bounds import Interval, intervals
from .loops.shapes import pruned

_MODULAR = frozenset({"add", "sub", "mul", "and", "or", "xor"})  # the lower half depends only on lower halves


def narrow_integers(module: Module) -> Module:
    return map_functions(module, narrow_function)


def narrow_function(function: Function) -> Function:
    return _drop_wrapping(_narrow(function))


def _narrow(function: Function) -> Function:
    conversions = (op for op in walk(function.body) if op.name == "convert")
    if "convert" not in function.operation_names or not any(map(_is_extension, conversions)):
        return function
    interval = intervals(function)
    twins: dict[Operand, Operand] = {}
    originals: dict[Operand, Operand] = {}

    def known(operand: Operand) -> Interval:
        return interval(originals.get(operand, operand))

    def lower_half(operand: Operand) -> Operand | None:
        if type(operand) is Const and operand.type in (I64, U64):
            return const(I32, operand.bits)
        return twins.get(operand)

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        (result,), args = op.results, op.args[op.name == "select" :]
        if op.name == "convert" and _is_extension(op):
            twins[result] = _as(builder, args[0], I32)
            return None
        halves = [half for arg in args if (half := lower_half(arg))]
        if len(halves) < len(args):
            return None
        # A type in which the operands have their whole values, if there is one.
        exact = next((each for each in (I32, U32) if all(known(arg).within(each) for arg in args)), None)
        if op.name in COMPARISONS or result.type.is_float:
            return exact and [builder.op(op.name, result.type, *(_as(builder, half, exact) for half in halves))]
        if result.type.bits == 32:
            return [_as(builder, halves[0], result.type)]
        is_short_shift = type(args[-1]) is Const and args[-1].bits < 32
        if op.name == "convert":
            twins[result] = halves[0]
        elif op.name == "select":
            twins[result] = builder.select(op.args[0], *halves)
        elif op.name in _MODULAR or (op.name == "shl" and is_short_shift):
            twins[result] = builder.binary(op.name, *halves)
        elif op.name == "shr" and is_short_shift and exact:
            twins[result] = _as(builder, builder.binary("shr", *(_as(builder, half, exact) for half in halves)), I32)
        # A lane of 64 bits is dear, so there the whole value is made from its half as late as can be.
        if function.vector and result in twins and op.name != "convert" and known(result).within(I32):
            whole = builder.op("convert", result.type, twins[result])
            twins[whole], originals[whole] = twins[result], result
            return [whole]
        return None

    narrowed = rewrite(function, rule, _MODULAR | COMPARISONS | {"convert", "select", "shl", "shr"})
    body = pruned(narrowed.body)
    return function if body == function.body else with_body(function, body)


def _drop_wrapping(function: Function) -> Function:
    if "narrow" not in function.operation_names:
        return function
    needed: defaultdict[Operand, int] = defaultdict(int)  # how many of each value's low bits
    for op in reversed(list(walk(function.body))):
        widths = [64] * len(op.args)
        if op.name in _MODULAR or (op.name == "convert" and op.args[0].type.bits == 32 == op.results[0].type.bits):
            is_integer = all(each.type.is_integer for each in (*op.args, *op.results))
            widths = [needed[op.results[0]]] * len(op.args) if is_integer else widths
        elif op.name == "narrow" or (op.name == "store" and op.attr in NARROW):
            widths[-1] = op.attr.bits
        for arg, width in zip(op.args, widths, strict=True):
            needed[arg] = max(needed[arg], width)
    return rewrite(
        function, lambda _, op: op.args if needed[op.results[0]] <= op.attr.bits else None, frozenset({"narrow"})
    )


def _is_extension(conversion: Op) -> bool:
    source = conversion.args[0].type
    return conversion.results[0].type in (I64, U64) and source.bits <= 32 and not source.is_float


def _as(builder: Builder, value: Operand, type_: Type) -> Operand:
    if type(value) is Const:
        return const(type_, value.bits)
    return value if value.type is type_ else builder.op("convert", type_, value)
