"""Converts a small integer to a Float64 by putting its bits in the fraction of one.

On amd64, QBE's own conversion waits for whatever last wrote its register, which chains the iterations of a loop.
"""

from collections.abc import Sequence

from ...ir.builder import Builder
from ...ir.nodes import Module, Op
from ...ir.rewrite import rewrite_module
from ...ir.types import F64, U64, Operand, const

_UNITS = const(F64, 1.5 * 2**52)  # its last bit is worth 1, and stays so if a small integer is added to its bits
_SMALL = 1 << 51


def convert_through_bits(module: Module) -> Module:
    return rewrite_module(module, _convert, frozenset({"convert"}))


def _convert(builder: Builder, op: Op) -> Sequence[Operand] | None:
    (value,), binary = op.args, builder.binary
    if op.results[0].type is not F64 or not value.type.is_integer:
        return None
    bits = value if value.type is U64 else builder.op("convert", U64, value)

    def quickly() -> Sequence[Operand]:
        return [binary("sub", builder.op("bitcast", F64, binary("add", bits, _UNITS.bits)), _UNITS)]

    if value.type.bits < 64:
        return quickly()
    magnitude = binary("shr", binary("add", bits, _SMALL), 1) if value.type.signed else bits
    return builder.if_(binary("lt", magnitude, _SMALL), quickly, lambda: [builder.op("convert", F64, value)])
