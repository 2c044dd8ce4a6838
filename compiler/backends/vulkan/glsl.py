"""Keeps a shader from depending on more than Vulkan promises of the GLSL.std.450 instructions.

`SignedZeroInfNanPreserve` does not cover them, so they may lose the sign of a zero and give anything for a NaN or an
infinity. `DenormPreserve` does not cover `Floor` or `Ceil`. So `floor` and `ceil` are computed by addition, and the
result of `Sqrt` or `RoundEven` is used only where it is defined. Legalization has already expanded `abs` and `trunc`.
"""

from collections.abc import Callable
from math import inf, nan

from ...ir.builder import Builder
from ...ir.nodes import Module
from ...ir.rewrite import rewrite_module
from ...ir.types import F32, F64, UNSIGNED_OF_WIDTH, Operand, const, zero

_WHOLE_FROM = {F32: 2.0**23, F64: 2.0**52}  # Every float of this size is a whole number.


def guard_glsl(module: Module) -> Module:
    return rewrite_module(module, lambda builder, op: [_EXPANSIONS[op.name](builder, *op.args)], frozenset(_EXPANSIONS))


def round_by_adding(builder: Builder, size: Operand) -> Operand:
    """The whole number nearest to `size`, which is not negative and is small enough to have a fraction."""
    whole_from = _WHOLE_FROM[size.type]
    return builder.binary("sub", builder.binary("add", size, whole_from), whole_from)


def _nearest(builder: Builder, x: Operand, round_size: Callable[[Builder, Operand], Operand]) -> Operand:
    """`x` rounded to a whole number, ties to even. `round_size` does it for the magnitude of a small `x`."""
    integer, sign_bit = UNSIGNED_OF_WIDTH[x.type.bits], 1 << (x.type.bits - 1)
    bits = builder.op("bitcast", integer, x)
    size = builder.op("bitcast", x.type, builder.binary("and", bits, sign_bit - 1))
    rounded = builder.binary("and", builder.op("bitcast", integer, round_size(builder, size)), sign_bit - 1)
    signed = builder.binary("or", rounded, builder.binary("and", bits, sign_bit))
    return builder.op("bitcast", x.type, builder.select(builder.binary("lt", size, _WHOLE_FROM[x.type]), signed, bits))


def _rint(builder: Builder, x: Operand) -> Operand:
    return _nearest(builder, x, lambda builder, size: builder.unary("rint", size))


def _floor(builder: Builder, x: Operand) -> Operand:
    nearest = _nearest(builder, x, round_by_adding)
    return builder.select(builder.binary("lt", x, nearest), builder.binary("sub", nearest, 1.0), nearest)


def _ceil(builder: Builder, x: Operand) -> Operand:
    return builder.unary("neg", _floor(builder, builder.unary("neg", x)))


def _sqrt(builder: Builder, x: Operand) -> Operand:
    is_regular = builder.binary("and", builder.binary("lt", zero(x.type), x), builder.binary("lt", x, inf))
    special = builder.select(builder.binary("lt", x, 0.0), const(x.type, nan), x)
    return builder.select(is_regular, builder.unary("sqrt", x), special)


_EXPANSIONS = {"rint": _rint, "floor": _floor, "ceil": _ceil, "sqrt": _sqrt}
