"""Shared memory: which pointers lead there, and the instructions that reach it.

A pointer to it is an offset from `SHARED_START` on. SPIR-V has no view of one variable as another type, so there is a
*pool* of 64-bit integers for the arrays whose parts are that wide, and one of words for all the others.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from enum import Flag, auto
from typing import NamedTuple

from ....ir.nodes import Function, Op, walk
from ....ir.stores import address_sources
from ....ir.types import PTR, U32, U64, UNSIGNED_OF_WIDTH, Operand, Type
from ..features import lacking_types
from ..layout import SHARED_START
from ..narrow import load_in_word, store_in_word
from ..selection import constant, type_id
from ..spirv.instructions import Glsl, StorageClass
from ..spirv.scopes import Scope
from ..spirv.writer import Writer


class Space(Flag):
    """Where a pointer may lead. If it may lead to both, its value tells."""

    DEVICE = auto()
    SHARED = auto()


_EITHER = Space.DEVICE | Space.SHARED
_ORIGINS = {"shared": Space.SHARED, "alloc": Space.DEVICE, "intrinsic": Space.DEVICE, "load": _EITHER, "call": _EITHER}


def address_spaces(functions: Mapping[str, Function]) -> dict[Operand, Space]:
    """The spaces of every pointer, apart from constants and what is derived from those alone."""
    receivers: defaultdict[Operand, list[Operand]] = defaultdict(list)
    for receiver, sources in address_sources(functions).items():
        for source in sources:
            receivers[source].append(receiver)
    pending: list[tuple[Operand, Space]] = [
        (result, _ORIGINS[op.name])
        for op in _operations(functions.values())
        if op.name in _ORIGINS
        for result in op.results
        if result.type is PTR
    ]
    spaces: dict[Operand, Space] = {}
    while pending:
        pointer, space = pending.pop()
        if space not in (known := spaces.get(pointer, Space(0))):
            spaces[pointer] = known | space
            pending += [(receiver, space) for receiver in receivers[pointer]]
    return spaces


def _operations(functions: Iterable[Function]) -> Iterable[Op]:
    return (op for function in functions for op in walk(function.body))


class _Pool(NamedTuple):
    variable: int
    start: int
    length: int


class SharedMemory:
    """Serves one module. `addresses` has the value of each `shared` operation's result, and `size` the bytes of all."""

    def __init__(self, writer: Writer, functions: Iterable[Function], features: Collection[str]) -> None:
        self._writer = writer
        self._word = type_id(writer, U32)
        self._pools: dict[Type, _Pool] = {}
        self.addresses: dict[Operand, int] = {}
        self.size = 0
        arrays = [op for op in _operations(functions) if op.name == "shared"]
        has_int64 = U64 not in lacking_types(features)
        for unit in (U64, U32):
            start = self.size
            for op in arrays:
                if (has_int64 and op.attr.dtype.type.bits == 64) == (unit is U64):
                    self.addresses[op.results[0]] = (SHARED_START + self.size) & U32.max
                    self.size += op.attr.size
            if length := (self.size - start) // unit.size:
                variable = writer.shared_array(type_id(writer, unit), length)
                self._pools[unit] = _Pool(variable, (SHARED_START + start) & U32.max, length)

    def holds(self, stored: Type) -> bool:
        """Whether there is a pool for an access of this type."""
        return stored is not PTR and _unit(stored) in self._pools

    def pointer(self, stored: Type, address: int) -> int:
        """A pointer to the pool's integer that holds `address`. The index is clamped, as for the buffer."""
        writer, word, unit = self._writer, self._word, _unit(stored)
        pool = self._pools[unit]
        distance = writer.value("OpISub", word, address, self._number(pool.start))
        index = writer.value("OpShiftRightLogical", word, distance, self._number(unit.size.bit_length() - 1))
        clamped = writer.extended(Glsl.UMin, word, index, self._number(pool.length - 1))
        type_ = writer.type("OpTypePointer", StorageClass.Workgroup, type_id(writer, unit))
        return writer.value("OpAccessChain", type_, pool.variable, clamped)

    def load(self, stored: Type, address: int) -> int:
        writer, pointer = self._writer, self.pointer(stored, address)
        if stored.size >= 4:
            bits = writer.value("OpLoad", type_id(writer, _unit(stored)), pointer)
            return writer.value("OpBitcast", type_id(writer, stored), bits) if stored.is_float else bits
        return load_in_word(writer, stored, pointer, address, Scope.Workgroup)

    def store(self, stored: Type, address: int, value: int) -> None:
        writer, pointer = self._writer, self.pointer(stored, address)
        if stored.size >= 4:
            bits = writer.value("OpBitcast", type_id(writer, _unit(stored)), value) if stored.is_float else value
            writer.emit("OpStore", pointer, bits)
        else:
            store_in_word(writer, stored, pointer, address, value, Scope.Workgroup)

    def _number(self, value: int) -> int:
        return constant(self._writer, U32, value)


def _unit(stored: Type) -> Type:
    return UNSIGNED_OF_WIDTH[max(stored.bits, 32)]
