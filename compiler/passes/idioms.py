"""Replaces some well-known ways of asking about an integer with quicker ones."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op
from ..ir.operations import OPERATIONS, Effect
from ..ir.rewrite import map_functions, rewrite, with_body
from ..ir.types import FALSE, I32, I64, U32, U64, UNSIGNED_OF_WIDTH, Const, Operand, Type, zero
from .bounds import intervals
from .loops.shapes import is_power_of_two, pruned

_LONGEST_BIT_LOOP = 12


def replace_idioms(module: Module) -> Module:
    return map_functions(module, _replace)


def _replace(function: Function) -> Function:
    known = cache(lambda: intervals(function))
    remainders: dict[Operand, Op] = {}

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        if op.name == "loop":
            return _bit_loop(builder, op)
        (value, *others), type_ = op.args, op.results[0].type
        if op.name == "cast" and value in remainders and type_.is_integer and type_.bits >= value.type.bits:
            remainders[op.results[0]] = remainders[value]
            return None
        if op.name == "cast":
            # A machine converts from a signed integer in one instruction.
            is_signed_too = value.type is U64 and type_.is_float and known()(value).within(I64)
            return [builder.op("cast", type_, builder.op("cast", I64, value))] if is_signed_too else None
        if op.name == "mod":
            if type_.is_integer and type(others[0]) is Const and others[0].value > 2 and not is_power_of_two(others[0]):
                remainders[op.results[0]] = op
        elif value in remainders and others == [zero(value.type)]:
            dividend, divisor = remainders[value].args
            assert type(divisor) is Const
            if divisor.bits <= I32.max and known()(dividend).within(I32):
                dividend = _as(builder, dividend, I32)
            divides = _divides(builder, divisor.bits, dividend)
            return [divides if op.name == "eq" else builder.negate(divides)]
        return None

    if (changed := rewrite(function, rule, frozenset({"loop", "cast", "mod", "eq", "ne"}))) is function:
        return function
    return with_body(changed, pruned(changed.body))


def _as(builder: Builder, value: Operand, type_: Type) -> Operand:
    return value if value.type is type_ else builder.op("cast", type_, value)


def _divides(builder: Builder, divisor: int, dividend: Operand) -> Operand:
    """Emit `dividend % divisor == 0`, for a positive divisor that is no power of two.

    Multiplying by the inverse of an odd number, modulo 2**bits, permutes the integers and takes each multiple of it
    to its quotient. So the multiples are just those that land among the quotients.
    """
    binary, type_, even = builder.binary, dividend.type, divisor & -divisor
    odd, unsigned = divisor // even, UNSIGNED_OF_WIDTH[type_.bits]
    below, above = -type_.min // odd, type_.max // odd
    quotient = binary("mul", _as(builder, dividend, unsigned), pow(odd, -1, 1 << type_.bits))
    test = binary("le", binary("add", quotient, below), below + above)
    return test if even == 1 else binary("and", test, binary("eq", binary("and", dividend, even - 1), 0))


def _bit_loop(builder: Builder, loop: Op) -> Sequence[Operand] | None:
    """Emit the results of `while x != 0: x &= x - 1; count += 1`, or return None for any other loop."""
    ((params, ops),) = loop.regions
    if len(params) != 2 or len(ops) > _LONGEST_BIT_LOOP or ops[-1].name != "continue":
        return None
    exit_, *others = [op for op in ops[:-1] if OPERATIONS[op.name].effect is not Effect.PURE] or ops[-1:]
    if others or [arm.ops[0].name for arm in exit_.regions] != ["yield", "break"]:
        return None
    made: dict[Operand, Op] = {op.results[0]: op for op in ops if op.results and not op.regions}
    following, inits = dict(zip(params, ops[-1].args, strict=True)), dict(zip(params, loop.args, strict=True))
    left = exit_.regions[1].ops[0].args
    for bits, count in (params, params[::-1]):
        if not (bits.type.is_integer and count.type.is_integer and set(left) <= set(params)):
            continue
        test = _term(exit_.args[0], made, _keeps_value)
        cleared, counted = (_term(following[each], made, _keeps_bits_of(each.type)) for each in (bits, count))
        is_positive = test == ("lt", 0, bits)
        is_cleared = cleared in (("and", bits, ("sub", bits, 1)), ("and", ("sub", bits, 1), bits))
        if (is_positive or test == ("ne", bits, 0)) and is_cleared and counted == ("add", count, 1):
            start, nothing = inits[bits], zero(bits.type)
            is_skipped = builder.binary("lt", start, 0) if is_positive else FALSE
            ones = _count_ones(builder, builder.select(is_skipped, nothing, start))
            finals: dict[Operand, Operand] = {
                bits: builder.select(is_skipped, start, nothing),
                count: builder.binary("add", inits[count], _as(builder, ones, count.type)),
            }
            return [finals[each] for each in left]
    return None


def _keeps_value(source: Type, result: Type) -> bool:
    return result.min <= source.min and source.max <= result.max


def _keeps_bits_of(type_: Type) -> Callable[[Type, Type], bool]:
    return lambda source, result: min(source.bits, result.bits) >= type_.bits


def _term(operand: Operand, made: Mapping[Operand, Op], is_harmless: Callable[[Type, Type], bool]) -> object:
    """`operand` as a tree of tuples, without the harmless casts between integers. An integer constant is its number."""
    if type(operand) is Const and operand.type.is_integer:
        return operand.value
    if (op := made.get(operand)) is None:
        return operand
    source, result = op.args[0].type, operand.type
    if op.name == "cast" and source.is_integer and result.is_integer and is_harmless(source, result):
        return _term(op.args[0], made, is_harmless)
    return (op.name, *(_term(arg, made, is_harmless) for arg in op.args))


def _count_ones(builder: Builder, value: Operand) -> Operand:
    """Emit the number of set bits: add neighbouring fields of 1, 2 and 4 bits, and then all the bytes."""
    binary, wide = builder.binary, U64 if value.type.bits == 64 else U32
    x, bytes_ = _as(builder, _as(builder, value, UNSIGNED_OF_WIDTH[value.type.bits]), wide), wide.max // 0xFF
    x = binary("sub", x, binary("and", binary("shr", x, 1), 0x55 * bytes_))
    x = binary("add", binary("and", x, 0x33 * bytes_), binary("and", binary("shr", x, 2), 0x33 * bytes_))
    x = binary("and", binary("add", x, binary("shr", x, 4)), 0x0F * bytes_)
    for distance in (8, 16, 32)[: wide.size.bit_length() - 1]:
        x = binary("add", x, binary("shr", x, distance))
    return binary("and", x, 0x7F)
