"""The scalar types of the IR, and its operands."""

import math
import struct
from typing import Literal, NamedTuple

Kind = Literal["bool", "int", "uint", "float", "ptr"]


class Type:
    """One of the twelve singletons below; compare with `is`."""

    __slots__ = ("bits", "is_float", "is_integer", "kind", "max", "min", "name", "signed", "size")

    def __init__(self, name: str, kind: Kind, bits: int) -> None:
        self.name = name
        self.kind: Kind = kind
        self.bits = bits
        self.size = max(bits // 8, 1)
        self.is_float = kind == "float"
        self.is_integer = kind in ("int", "uint")
        self.signed = kind == "int"
        self.min = -(1 << (bits - 1)) if self.signed else 0
        self.max = self.min + (1 << bits) - 1

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name.upper()


BOOL = Type("bool", "bool", 1)
I8, I16, I32, I64 = (Type(f"i{bits}", "int", bits) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (Type(f"u{bits}", "uint", bits) for bits in (8, 16, 32, 64))
F32, F64 = (Type(f"f{bits}", "float", bits) for bits in (32, 64))
PTR = Type("ptr", "ptr", 64)

INTEGERS = (I8, I16, I32, I64, U8, U16, U32, U64)
FLOATS = (F32, F64)
TYPES = (BOOL, *INTEGERS, *FLOATS, PTR)
NARROW = (I8, I16, U8, U16)
WIDE_INTEGERS = (I32, I64, U32, U64)
UNSIGNED_OF_WIDTH = {8: U8, 16: U16, 32: U32, 64: U64}


class Value:
    """A value with one definition. It is its own identity: printers and emitters invent the names."""

    __slots__ = ("type",)

    def __init__(self, type: Type) -> None:
        self.type = type


class Const(NamedTuple):
    """An immediate operand. It holds bits, so that 0.0 and -0.0 differ and a NaN equals itself."""

    type: Type
    bits: int

    @property
    def value(self) -> int | float:
        type_, bits = self
        if type_ is F64:
            return struct.unpack("<d", bits.to_bytes(8, "little"))[0]
        if type_ is F32:
            return struct.unpack("<f", bits.to_bytes(4, "little"))[0]
        return bits - (1 << type_.bits) if bits > type_.max else bits


Operand = Value | Const


def float_bits(format_: str, value: float) -> int:
    """The bits of `value` rounded to a format of `struct`. Where it overflows, they are an infinity's."""
    try:
        return int.from_bytes(struct.pack(format_, value), "little")
    except OverflowError:
        return float_bits(format_, math.copysign(math.inf, value))


def const(type_: Type, value: int | float) -> Const:
    """`value` wrapped or rounded to `type_`."""
    if type_.is_float:
        return Const(type_, float_bits("<d" if type_ is F64 else "<f", value))
    return Const(type_, int(value) & ((1 << type_.bits) - 1))


def zero(type_: Type) -> Const:
    return Const(type_, 0)


TRUE = Const(BOOL, 1)
FALSE = Const(BOOL, 0)
