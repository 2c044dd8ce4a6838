"""What a shader and the host agree on: the argument block, and the parts of the one buffer.

The buffer holds, in order: a copy of the argument block, the constant tables, a status word and scratch memory for
each invocation, and the operands. An IR pointer is a 32-bit offset into it. The first 128 bytes of the argument block
are also the push constants, and a shader reads only the fields beyond those from the buffer.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...ir.exports import Export, Parameter
from ...ir.nodes import Failure
from ...ir.types import I32, I64, PTR, U32, U64, Type

FORMAT = 1
ALIGNMENT = 16
INVOCATION = "invocation"  # the attribute of the intrinsic that gives the invocation's index
SIZE_CONSTANT, TEXELS_CONSTANT = 0, 16  # specialization constants: a group's size, and whether to read texels
MOST_SHARED_BYTES = 1 << 20
SHARED_START = (1 << 32) - MOST_SHARED_BYTES  # pointers from here on lead to a group's shared memory, not the buffer

_STRUCT_CODES = {I32: "i", U32: "I", PTR: "I", I64: "q", U64: "Q"}


class Field(NamedTuple):
    """One field of the argument block, and the attribute of the intrinsic that reads it."""

    offset: int
    type: Type

    def __str__(self) -> str:
        return f"argument +{self.offset}"


BASE = Field(0, U64)  # the buffer's device address, for a shader that computes addresses
LIMIT = Field(8, U32)  # the last offset at which eight bytes may be accessed
ZERO = Field(12, U32)  # a zero that the driver cannot fold
COUNT = Field(16, U32)  # invocations past this many do nothing
STATUS = Field(20, PTR)
SCRATCH = Field(24, PTR)
HEADER = (BASE, LIMIT, ZERO, COUNT, STATUS, SCRATCH)
# A workgroup kernel's fields go on with these.
CONTROL = Field(28, PTR)  # where it reports failures and prints, in place of a function's result
FIRST_GROUP = tuple(Field(offset, U32) for offset in (32, 36, 40))  # of this dispatch, along each axis
GROUPS = tuple(Field(offset, U32) for offset in (44, 48, 52))  # of the whole launch


def words_of(field: Field) -> tuple[Field, Field]:
    """The low and the high half of a field of 64 bits."""
    return Field(field.offset, U32), Field(field.offset + 4, U32)


class ArgumentBlock:
    """Gives out fields one after another, behind the header."""

    def __init__(self) -> None:
        self._format = "<"
        self._size = 0
        for field in HEADER:
            self.add(field.type)

    def add(self, type_: Type) -> Field:
        code = _STRUCT_CODES[type_]
        size = struct.calcsize(f"<{code}")
        offset = align(self._size, size)
        self._format += "x" * (offset - self._size) + code
        self._size = offset + size
        return Field(offset, type_)

    def add_all(self, type_: Type, count: int) -> tuple[Field, ...]:
        return tuple([self.add(type_) for _ in range(count)])

    def packer(self) -> struct.Struct:
        return struct.Struct(self._format)


class UfuncFields(NamedTuple):
    """In the order of the block, which is that of a NumPy inner loop's `args`, `steps` and `dimensions`."""

    addresses: tuple[Field, ...]
    steps: tuple[Field, ...]  # from one outer element to the next
    strides: tuple[tuple[Field, ...], ...]  # of each operand's core
    extents: dict[str, Field]
    packer: struct.Struct


class ArrayFields(NamedTuple):
    address: Field
    strides: tuple[Field, ...]
    extents: tuple[Field, ...]


class FunctionFields(NamedTuple):
    """A scalar has one field for each part, which holds the part's bits, widened."""

    result: Field
    parameters: tuple[ArrayFields | tuple[Field, ...], ...]
    packer: struct.Struct


def ufunc_fields(export: Export) -> UfuncFields:
    assert export.layout is not None
    block, cores = ArgumentBlock(), export.layout.cores
    return UfuncFields(
        block.add_all(PTR, len(cores)),
        block.add_all(I32, len(cores)),
        tuple([block.add_all(I32, len(core)) for core in cores]),
        {name: block.add(I64) for name in export.layout.dimensions},
        block.packer(),
    )


def function_fields(export: Export) -> FunctionFields:
    block = ArgumentBlock()

    def fields(parameter: Parameter) -> ArrayFields | tuple[Field, ...]:
        if parameter.shape is None:
            return block.add_all(U64, len(parameter.dtype.parts))
        rank = len(parameter.shape)
        return ArrayFields(block.add(PTR), block.add_all(I32, rank), block.add_all(I64, rank))

    result = block.add(PTR)
    for field in (*FIRST_GROUP, *GROUPS) if export.workgroup else ():
        block.add(field.type)
    return FunctionFields(result, tuple(map(fields, export.parameters)), block.packer())


def argument_bytes(export: Export) -> int:
    return align((ufunc_fields(export) if export.layout else function_fields(export)).packer.size)


def align(offset: int, alignment: int = ALIGNMENT) -> int:
    return -(-offset // alignment) * alignment


@dataclass(frozen=True)
class ShaderLayout:
    """What the host must know of one shader, besides its export."""

    features: tuple[str, ...]  # of the device
    tables_offset: int
    tables: bytes
    scratch_bytes: int  # for each invocation
    failures: tuple[Failure, ...]  # status n means failures[n - 1]; without any, the shader writes no status
    shared_bytes: int = 0  # for each group

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "tables": self.tables.hex()}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "ShaderLayout":
        failures: Iterable[list[str]] = data["failures"]
        return cls(
            tuple(data["features"]),
            data["tables_offset"],
            bytes.fromhex(data["tables"]),
            data["scratch_bytes"],
            tuple(Failure(*failure) for failure in failures),
            data.get("shared_bytes", 0),
        )
