"""Replaces slow operations with quicker ones that give the same bits: mostly those that have a constant operand."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import BOOL, F32, I32, I64, U64, UNSIGNED_OF_WIDTH, Const, Operand, Type, const, zero
from .bounds import intervals
from .loops.shapes import PREDICTABLE, is_power_of_two

_HIGHEST_POWER = 64
_SMALL = (1 << 31) - 1  # up to here, a dividend times any divisor's reciprocal fits 64 bits


def cheapen_arithmetic(module: Module, plain_machine: bool) -> Module:
    """Without `plain_machine`, what a C compiler does as well is left to it."""
    return map_functions(module, partial(_cheapen, plain_machine=plain_machine))


def _cheapen(function: Function, plain_machine: bool) -> Function:
    known = cache(lambda: intervals(function))
    # `a // 10` and `a % 10` in one region share their quotient. A region is known by its list of operations.
    quotients: dict[tuple[Operand, ...], tuple[list[Op], Operand]] = {}

    def by_constant(builder: Builder, op: Op, divisor: int) -> Operand:
        a, (region, quotient) = op.args[0], quotients.get(op.args, (None, None))
        if region is not builder.ops or quotient is None:
            quotient = _floor_quotient(builder, a, divisor, *known()(a), plain_machine)
            quotients[op.args] = builder.ops, quotient
        return builder.binary("add", a, builder.binary("mul", quotient, -divisor)) if op.name == "mod" else quotient

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        a, b, type_ = op.args[0], op.args[-1], op.results[0].type
        result = None
        if op.name == "cast":
            result = _cast(builder, a, type_)
        elif op.name == "div":
            result = _by_reciprocal(builder, a, b)
        elif type_.is_float:
            return None
        elif op.name == "mul":
            result = _by_shifts(builder, a, b) or _by_shifts(builder, b, a)
        elif op.name == "pow":
            result = _power(builder, a, b.bits) if type(b) is Const and 1 <= b.value <= _HIGHEST_POWER else None
        elif type(b) is not Const:
            result = _by_variable(builder, op) if plain_machine and type_ in (I32, I64) else None
        elif b.value > 0 and not is_power_of_two(b):
            result = by_constant(builder, op, b.bits)
        return result and [result]

    names = {"floordiv", "mod", "pow", *(("div", "mul", "cast") if plain_machine else ())}
    return rewrite(function, rule, frozenset(names))


def _by_reciprocal(builder: Builder, a: Operand, b: Operand) -> Operand | None:
    """The reciprocal of a power of two is exact, so the product and the quotient round the same real number."""
    if type(b) is not Const:
        return None
    fraction, exponent = math.frexp(b.value)
    is_exact = abs(fraction) == 0.5 and abs(exponent) < (120 if b.type is F32 else 1000)
    return builder.binary("mul", a, 1 / b.value) if is_exact else None


def _by_shifts(builder: Builder, a: Operand, b: Operand) -> Operand | None:
    if type(b) is not Const or b.value < 2:
        return None
    if b.bits.bit_count() == 1:
        return builder.binary("shl", a, b.bits.bit_length() - 1)
    if b.bits in (3, 5, 9, 17, 33):
        return builder.binary("add", builder.binary("shl", a, b.bits.bit_length() - 1), a)
    return None


def _power(builder: Builder, base: Operand, exponent: int) -> Operand:
    result = base
    for bit in f"{exponent:b}"[1:]:
        result = builder.binary("mul", result, result)
        result = builder.binary("mul", result, base) if bit == "1" else result
    return result


def _cast(builder: Builder, value: Operand, type_: Type) -> Operand | None:
    """A float that fits takes two branches that are easy to predict, and a bool takes none."""
    if value.type is BOOL and type_.is_float:
        return builder.op("cast", type_, builder.op("cast", I32, value))
    if not value.type.is_float or type_.is_float:
        return None
    binary, low, high = builder.binary, const(value.type, type_.min or -1), const(value.type, type_.max + 1)

    def under_high() -> Sequence[Operand]:
        fitting = binary("lt", low, value)
        return builder.if_(fitting, lambda: [builder.op("convert", type_, value)], lambda: [const(type_, type_.min)])

    def otherwise() -> Sequence[Operand]:
        return [builder.select(binary("eq", value, value), const(type_, type_.max), zero(type_))]

    return builder.if_(binary("lt", value, high), under_high, otherwise)[0]


def _convert(builder: Builder, value: Operand, type_: Type) -> Operand:
    return value if value.type is type_ else builder.op("cast", type_, value)


def _floored(builder: Builder, a: Operand, divide: Callable[[Operand], Operand]) -> tuple[Operand, Operand]:
    """With a positive divisor, `a // b` is `~(~a // b)`, so `divide` is given no negative. Also the sign, as a mask."""
    sign = builder.binary("shr", a, a.type.bits - 1)
    return builder.binary("xor", _convert(builder, divide(builder.binary("xor", a, sign)), a.type), sign), sign


def _by_variable(builder: Builder, op: Op) -> Operand:
    (a, b), binary = op.args, builder.binary
    unsigned = UNSIGNED_OF_WIDTH[a.type.bits]

    def divide(dividend: Operand) -> Operand:
        name = "rem" if op.name == "mod" else "quot"
        return binary(name, _convert(builder, dividend, unsigned), _convert(builder, b, unsigned))

    def by_positive() -> Sequence[Operand]:
        result, sign = _floored(builder, a, divide)
        return [binary("add", result, binary("and", b, sign)) if op.name == "mod" else result]

    return builder.if_(binary("lt", zero(b.type), b), by_positive, lambda: [binary(op.name, a, b)])[0]


def _floor_quotient(builder: Builder, a: Operand, divisor: int, low: int, high: int, plain_machine: bool) -> Operand:
    def divide(dividend: Operand) -> Operand:
        return _quotient(builder, _convert(builder, dividend, U64), divisor, max(high, ~low), plain_machine)

    return _floored(builder, a, divide)[0] if low < 0 else _convert(builder, divide(a), a.type)


def reciprocal(divisor: int, highest: int) -> tuple[int, int]:
    """A factor and a shift such that `n * factor >> shift` is `n // divisor` for every n from 0 to `highest`."""
    shift = 0
    while (-(1 << shift) % divisor) * highest >= 1 << shift:
        shift += 1
    return -(-(1 << shift) // divisor), shift


def _quotient(builder: Builder, value: Operand, divisor: int, highest: int, plain_machine: bool) -> Operand:
    binary = builder.binary
    if highest < divisor:
        return zero(U64)
    factor, shift = reciprocal(divisor, highest)
    if factor * highest <= U64.max and shift < 64:
        return binary("shr", binary("mul", value, factor), shift)
    if not plain_machine:
        return binary("quot", value, divisor)
    # Past that it takes the upper half of a product, and making one from four small ones is no quicker than dividing.
    (quotient,) = builder.if_(
        binary("le", value, _SMALL),
        lambda: [_quotient(builder, value, divisor, _SMALL, plain_machine)],
        lambda: [binary("quot", value, divisor)],
    )
    builder.ops[-1] = builder.ops[-1]._replace(attr=PREDICTABLE)
    return quotient
