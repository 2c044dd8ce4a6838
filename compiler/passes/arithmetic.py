"""Replaces slow operations with quicker ones that give the same bits: mostly those that have a constant operand."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial

from ..ir.builder import Builder
from ..ir.nodes import Function, Module, Op, walk
from ..ir.rewrite import map_functions, rewrite
from ..ir.types import BOOL, F32, F64, I32, I64, U32, U64, UNSIGNED_OF_WIDTH, Const, Operand, Type, const, zero
from .bounds import intervals
from .divisions import divide_naturals, is_waited_for, near_counters, wrap_index
from .loops.shapes import COLD, fits, is_power_of_two
from .loops.signs import never_negative
from .reciprocals import reciprocal

_HIGHEST_POWER = 64
_LARGEST_SEARCHED = 120  # a function is searched once for each division
_ROUNDER = const(F64, 1.5 * 2**52)
_DIVISIONS, _SHIFTS = ("floordiv", "mod"), ("lshift", "rshift")


def cheapen_arithmetic(module: Module, plain_machine: bool) -> Module:
    """Apply the rewrites. Without `plain_machine`, those that a C compiler makes itself are left out."""
    return map_functions(module, partial(_cheapen, plain_machine=plain_machine))


def _cheapen(function: Function, plain_machine: bool) -> Function:
    known, indices = cache(lambda: intervals(function)), cache(lambda: near_counters(function))
    # `a // b` and `a % b` in one region share their work. A region is known by its list of operations.
    shared: dict[tuple[Operand, ...], tuple[list[Op], Sequence[Operand]]] = {}
    unrounded: dict[Operand, Operand] = {}

    @cache
    def divisions() -> list[Op]:
        return [op for op in walk(function.body) if op.name in _DIVISIONS and op.args[0].type.is_integer]

    @cache
    def of_naturals() -> set[Operand]:
        dividends: dict[Operand, Operand] = {op.results[0]: op.args[0] for op in divisions()}
        return never_negative(function, dividends, lambda operand: known()(operand).low)

    @cache
    def kinds() -> set[tuple[str, tuple[Operand, ...]]]:
        return {(op.name, op.args) for op in divisions()}

    def once(builder: Builder, op: Op, make: Callable[[], Sequence[Operand]]) -> Sequence[Operand]:
        if op.args not in shared or shared[op.args][0] is not builder.ops:
            shared[op.args] = builder.ops, make()
        return shared[op.args][1]

    def by_constant(builder: Builder, op: Op, divisor: int) -> Operand:
        a, (low, high) = op.args[0], known()(op.args[0])
        low = 0 if low < 0 and op.results[0] in of_naturals() else low
        divide = _floor_quotient if divisor > 0 else _quotient_by_negative
        (quotient,) = once(builder, op, lambda: [divide(builder, a, abs(divisor), low, high)])
        return builder.binary("add", a, builder.binary("mul", quotient, -divisor)) if op.name == "mod" else quotient

    def by_variable(builder: Builder, op: Op) -> Operand:
        names = [name for name in _DIVISIONS if (name, op.args) in kinds()]
        divide = partial(divide_naturals, builder, op.args, as_floats=is_free(op))
        if len(names) < 2:
            return divide([op.name])[0]
        return once(builder, op, lambda: divide(names))[names.index(op.name)]

    def is_free(op: Op) -> bool:
        return fits(function.body, _LARGEST_SEARCHED) and not is_waited_for(function.body, op.results[0])

    def rule(builder: Builder, op: Op) -> Sequence[Operand] | None:
        a, b, type_ = op.args[0], op.args[-1], op.results[0].type
        result = None
        if op.name == "rint":
            unrounded[op.results[0]] = a
        elif op.name == "cast":
            result = _round(builder, unrounded[a]) if a in unrounded and type_ is I64 else _cast(builder, a, type_)
        elif op.name == "div":
            result = _by_reciprocal(builder, a, b)
        elif type_.is_float:
            return None
        elif op.name == "mul":
            result = _by_shifts(builder, a, b) or _by_shifts(builder, b, a)
        elif op.name in _SHIFTS:
            # The mask changes nothing. It outlasts the `for` that bounds the count, and so lets the guards go later.
            if type(b) is not Const and known()(b).low >= 0 and known()(b).high < type_.bits:
                result = builder.op(op.name, type_, a, builder.binary("and", b, type_.bits - 1))
        elif op.name == "pow":
            result = _power(builder, a, b.bits) if type(b) is Const and 1 <= b.value <= _HIGHEST_POWER else None
        elif type(b) is not Const and op.name == "mod" and a in indices():
            result = wrap_index(builder, op.args)
        elif type(b) is not Const:
            result = by_variable(builder, op) if type_ in (I32, I64) else None
        elif b.value not in (0, type_.min) and not is_power_of_two(b):
            result = by_constant(builder, op, int(b.value))
        return result and [result]

    names = {"floordiv", "mod", "pow", "cast", "rint", *(("div", "mul", *_SHIFTS) if plain_machine else ())}
    return rewrite(function, rule, frozenset(names))


def _by_reciprocal(builder: Builder, a: Operand, b: Operand) -> Operand | None:
    """`a / b` as a product if `b` is a power of two, whose reciprocal is exact; otherwise None."""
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
    if value.type is BOOL and type_.is_float:
        return builder.op("cast", type_, builder.op("cast", I32, value))
    return _truncate(builder, value, type_) if value.type.is_float and not type_.is_float else None


def _truncate(builder: Builder, value: Operand, type_: Type) -> Operand:
    """Emit a saturating conversion to an integer, in which a float that fits takes one predictable branch."""
    binary, unsigned = builder.binary, UNSIGNED_OF_WIDTH[value.type.bits]
    # As integers, the bits of floats with no sign are in order, and those of a NaN or a negative are above them all.
    bits = builder.op("bitcast", unsigned, value)
    bits, bound = (binary("add", bits, bits), 2) if type_.signed else (bits, 1)
    is_outside = binary("le", const(unsigned, bound * const(value.type, type_.max + 1).bits), bits)

    def saturated() -> Sequence[Operand]:
        least = const(type_, type_.min)
        least = builder.select(binary("eq", value, value), least, zero(type_)) if type_.signed else least
        return [builder.select(binary("lt", zero(value.type), value), const(type_, type_.max), least)]

    return builder.if_(is_outside, saturated, lambda: [builder.op("convert", type_, value)], COLD)[0]


def _round(builder: Builder, value: Operand) -> Operand:
    """Emit `round(value)`. Adding `_ROUNDER` to a float under 2**50 leaves that in the low bits of the sum."""
    binary = builder.binary
    bits = builder.op("bitcast", U64, binary("add", _convert(builder, value, F64), _ROUNDER))
    whole = binary("sub", bits, _ROUNDER.bits)
    is_large = binary("le", const(U64, 1 << 51), binary("add", whole, 1 << 50))

    def slowly() -> Sequence[Operand]:
        return [_truncate(builder, builder.unary("rint", value), I64)]

    return builder.if_(is_large, slowly, lambda: [builder.op("cast", I64, whole)], COLD)[0]


def _convert(builder: Builder, value: Operand, type_: Type) -> Operand:
    return value if value.type is type_ else builder.op("cast", type_, value)


def _floor_quotient(builder: Builder, a: Operand, divisor: int, low: int, high: int) -> Operand:
    """Emit `a // divisor` for a positive divisor. A negative `a` uses `~(~a // divisor)`."""

    def divide(dividend: Operand) -> Operand:
        return _convert(builder, _quotient(builder, _convert(builder, dividend, U64), divisor, max(high, ~low)), a.type)

    if low >= 0:
        return divide(a)
    sign = builder.binary("shr", a, a.type.bits - 1)
    return builder.binary("xor", divide(builder.binary("xor", a, sign)), sign)


def _quotient_by_negative(builder: Builder, a: Operand, magnitude: int, low: int, high: int) -> Operand:
    """Emit `a // -magnitude`, which is `-(a // magnitude)`, less 1 if that leaves a remainder."""
    binary = builder.binary
    if magnitude.bit_count() == 1:
        quotient = binary("floordiv", a, magnitude)
    else:
        quotient = _floor_quotient(builder, a, magnitude, low, high)
    is_exact = binary("eq", binary("mul", quotient, magnitude), a)
    return binary("add", binary("xor", quotient, -1), builder.op("cast", a.type, is_exact))


def _quotient(builder: Builder, value: Operand, divisor: int, highest: int) -> Operand:
    if highest < divisor:
        return zero(U64)
    if highest <= U32.max:
        factor, shift = reciprocal(divisor, highest)
        if factor * highest <= U64.max and shift < 64:
            return builder.binary("shr", builder.binary("mul", value, factor), shift)
    # A multiplication would need the upper half of its product, which is left to the backend.
    return builder.op("quot", U64, value, const(U64, divisor), attr=highest)
