"""Which SPIR-V instructions compute each operation on each type.

A key is an opcode and the type of its operands. Where an operation has a second type, the opcode names it after a dot:
("convert.i32", F64) converts an i32 to an f64, and ("narrow.i8", I32) sign-extends the low byte of an i32.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ...ir.nodes import Op
from ...ir.types import BOOL, F32, F64, FLOATS, I32, I64, NARROW, PTR, U32, U64, WIDE_INTEGERS, Type
from .spirv.instructions import Decoration, Glsl
from .spirv.writer import Writer

# Takes the result's type and the operands' ids, and returns the result's id.
Row = Callable[..., int]
Key = tuple[str, Type]

_SIGNED, _UNSIGNED = (I32, I64), (U32, U64)


def type_id(writer: Writer, type_: Type) -> int:
    if type_ is BOOL:
        return writer.type("OpTypeBool")
    return writer.float_type(type_.bits) if type_.is_float else writer.integer_type(width(type_))


def width(type_: Type) -> int:
    """The type's width in bits. A pointer is a 32-bit offset."""
    return 32 if type_ is PTR else type_.bits


def constant(writer: Writer, type_: Type, bits: int) -> int:
    if type_ is BOOL:
        return writer.constant("OpConstantTrue" if bits else "OpConstantFalse", type_id(writer, BOOL))
    return writer.number(type_id(writer, type_), width(type_), bits)


@dataclass(frozen=True)
class Core:
    name: str

    def __call__(self, writer: Writer, result: Type, *operands: int) -> int:
        return writer.value(self.name, type_id(writer, result), *operands)


@dataclass(frozen=True)
class Uncontracted:
    """An instruction that rounds to a float, which the driver may neither fuse, reorder nor merge with another."""

    row: Row

    def __call__(self, writer: Writer, result: Type, *operands: int) -> int:
        value = self.row(writer, result, *operands)
        writer.decorate(value, Decoration.NoContraction)
        return value


@dataclass(frozen=True)
class Extended:
    instruction: Glsl

    def __call__(self, writer: Writer, result: Type, *operands: int) -> int:
        return writer.extended(self.instruction, type_id(writer, result), *operands)


@dataclass(frozen=True)
class Extend:
    """Keeps the low `bits` bits of a 32-bit integer, and extends them."""

    bits: int
    signed: bool

    def __call__(self, writer: Writer, result: Type, operand: int) -> int:
        word = type_id(writer, result)
        if not self.signed:
            return writer.value("OpBitwiseAnd", word, operand, constant(writer, U32, (1 << self.bits) - 1))
        count = constant(writer, U32, 32 - self.bits)
        return writer.value(
            "OpShiftRightArithmetic", word, writer.value("OpShiftLeftLogical", word, operand, count), count
        )


def _same_bits(_writer: Writer, _result: Type, operand: int) -> int:
    return operand


def _from_bool(writer: Writer, result: Type, operand: int) -> int:
    one, zero = constant(writer, result, 1), constant(writer, result, 0)
    return writer.value("OpSelect", type_id(writer, result), operand, one, zero)


def _offset(writer: Writer, result: Type, address: int, distance: int) -> int:
    word = type_id(writer, result)
    return writer.value("OpIAdd", word, address, writer.value("OpUConvert", word, distance))


def _conversion(source: Type, result: Type) -> Row:
    if source is BOOL:
        return _from_bool
    if result.is_float:
        name = "OpFConvert" if source.is_float else "OpConvertSToF" if source.signed else "OpConvertUToF"
        return Uncontracted(Core(name))
    if source.is_float:
        return Core("OpConvertFToS" if result.signed else "OpConvertFToU")
    return _same_bits if source.bits == result.bits else Core("OpSConvert" if source.signed else "OpUConvert")


def _rows(opcode: str, types: Iterable[Type], row: Row | str) -> dict[Key, Row]:
    return {(opcode, type_): Core(row) if isinstance(row, str) else row for type_ in types}


_NUMBERS = (*WIDE_INTEGERS, *FLOATS)

SELECTION: dict[Key, Row] = {
    **_rows("add", WIDE_INTEGERS, "OpIAdd"),
    **_rows("sub", WIDE_INTEGERS, "OpISub"),
    **_rows("mul", WIDE_INTEGERS, "OpIMul"),
    **_rows("quot", _SIGNED, "OpSDiv"),
    **_rows("quot", _UNSIGNED, "OpUDiv"),
    **_rows("and", WIDE_INTEGERS, "OpBitwiseAnd"),
    **_rows("or", WIDE_INTEGERS, "OpBitwiseOr"),
    **_rows("xor", WIDE_INTEGERS, "OpBitwiseXor"),
    **_rows("shl", WIDE_INTEGERS, "OpShiftLeftLogical"),
    **_rows("shr", _SIGNED, "OpShiftRightArithmetic"),
    **_rows("shr", _UNSIGNED, "OpShiftRightLogical"),
    **_rows("eq", (*WIDE_INTEGERS, PTR), "OpIEqual"),
    **_rows("ne", WIDE_INTEGERS, "OpINotEqual"),
    **_rows("lt", _SIGNED, "OpSLessThan"),
    **_rows("lt", _UNSIGNED, "OpULessThan"),
    **_rows("le", _SIGNED, "OpSLessThanEqual"),
    **_rows("le", _UNSIGNED, "OpULessThanEqual"),
    **_rows("and", [BOOL], "OpLogicalAnd"),
    **_rows("or", [BOOL], "OpLogicalOr"),
    **_rows("xor", [BOOL], "OpLogicalNotEqual"),
    **_rows("eq", [BOOL], "OpLogicalEqual"),
    **_rows("ne", [BOOL], "OpLogicalNotEqual"),
    **_rows("add", FLOATS, Uncontracted(Core("OpFAdd"))),
    **_rows("sub", FLOATS, Uncontracted(Core("OpFSub"))),
    **_rows("mul", FLOATS, Uncontracted(Core("OpFMul"))),
    **_rows("div", FLOATS, Uncontracted(Core("OpFDiv"))),
    **_rows("neg", FLOATS, Uncontracted(Core("OpFNegate"))),
    **_rows("sqrt", FLOATS, Uncontracted(Extended(Glsl.Sqrt))),
    **_rows("rint", FLOATS, Uncontracted(Extended(Glsl.RoundEven))),
    **_rows("eq", FLOATS, "OpFOrdEqual"),
    **_rows("ne", FLOATS, "OpFUnordNotEqual"),
    **_rows("lt", FLOATS, "OpFOrdLessThan"),
    **_rows("le", FLOATS, "OpFOrdLessThanEqual"),
    **_rows("select", (BOOL, *_NUMBERS, PTR), "OpSelect"),
    **_rows("bitcast", (U32, U64, F32, F64), "OpBitcast"),
    **_rows("offset", [PTR], _offset),
    **{(f"narrow.{type_}", I32 if type_.signed else U32): Extend(type_.bits, type_.signed) for type_ in NARROW},
    **{
        (f"convert.{source}", result): _conversion(source, result)
        for source in (BOOL, *_NUMBERS)
        for result in _NUMBERS
        if source is not result and not (source is BOOL and result.is_float)
    },
}


def select(op: Op) -> Row:
    if op.name == "convert":
        key = f"convert.{op.args[0].type}", op.results[0].type
    elif op.name == "offset" and op.args[1].type is I32:
        key = "add", I32
    elif op.name == "narrow":
        key = f"narrow.{op.attr}", op.results[0].type
    else:
        key = op.name, op.args[1 if op.name == "select" else 0].type
    if key not in SELECTION:
        raise NotImplementedError(f"the Vulkan backend has no instruction for {key[0]} on {key[1]}")
    return SELECTION[key]
