"""Complex arithmetic on pairs of floats, step for step as docs/reference/language.md gives it."""

from collections.abc import Sequence

from ..ir.builder import Builder
from ..ir.types import U64, Operand, const, zero
from .conversions import cast_operand

Pair = Sequence[Operand]


def add(builder: Builder, left: Pair, right: Pair) -> Pair:
    return [builder.binary("add", a, b) for a, b in zip(left, right, strict=True)]


def subtract(builder: Builder, left: Pair, right: Pair) -> Pair:
    return [builder.binary("sub", a, b) for a, b in zip(left, right, strict=True)]


def multiply(builder: Builder, left: Pair, right: Pair) -> Pair:
    (a, b), (c, d), op = left, right, builder.binary
    return op("sub", op("mul", a, c), op("mul", b, d)), op("add", op("mul", a, d), op("mul", b, c))


def divide(builder: Builder, left: Pair, right: Pair) -> Pair:
    """Smith's method. Its two branches differ only in which operands go where, so selects stand in for them."""
    (a, b), (c, d), op, select = left, right, builder.binary, builder.select
    real_is_larger = op("le", builder.unary("abs", d), builder.unary("abs", c))
    large, small = select(real_is_larger, c, d), select(real_is_larger, d, c)
    plain, scaled = select(real_is_larger, a, b), select(real_is_larger, b, a)
    ratio = op("div", small, large)
    scale = op("add", large, op("mul", small, ratio))
    real = op("add", plain, op("mul", scaled, ratio))
    product = op("mul", plain, ratio)
    imaginary = op("sub", select(real_is_larger, b, product), select(real_is_larger, product, a))
    return op("div", real, scale), op("div", imaginary, scale)


def power(builder: Builder, base: Pair, exponent: Operand) -> Pair:
    part = base[0].type
    one = (const(part, 1.0), zero(part))
    magnitude = cast_operand(builder, exponent, U64)
    negative = builder.binary("lt", exponent, 0) if exponent.type.signed else None
    if negative:
        magnitude = builder.select(negative, builder.binary("sub", zero(U64), magnitude), magnitude)

    def step(bits: Operand, *state: Operand) -> Pair:
        result, square = state[:2], state[2:]
        builder.exit_if(builder.binary("eq", bits, 0), "break", *result)
        is_set = builder.binary("ne", builder.binary("and", bits, 1), 0)
        result = builder.if_(is_set, lambda: multiply(builder, state[:2], square), lambda: state[:2])
        return builder.binary("shr", bits, 1), *result, *multiply(builder, square, square)

    result = builder.loop((magnitude, *one, *base), (part, part), step)
    return builder.if_(negative, lambda: divide(builder, one, result), lambda: result) if negative else result
