"""Reaches a Bool, or an integer of 8 or 16 bits, through the word that holds it.

Other invocations may be storing to the rest of the word, so every access is atomic. `pointer` leads to the word, and
`address` is the element's own.
"""

from ...ir.types import BOOL, U32, Type
from .selection import SELECTION, Extend, constant, type_id
from .spirv.scopes import Scope
from .spirv.writer import Writer


def relaxed(writer: Writer, scope: Scope) -> tuple[int, int]:
    """The scope and the semantics of an atomic instruction that orders nothing else."""
    return constant(writer, U32, scope.value), constant(writer, U32, 0)


def load_in_word(writer: Writer, stored: Type, pointer: int, address: int, scope: Scope) -> int:
    whole = writer.value("OpAtomicLoad", type_id(writer, U32), pointer, *relaxed(writer, scope))
    return part_of_word(writer, stored, whole, address)


def part_of_word(writer: Writer, stored: Type, whole: int, address: int) -> int:
    moved = writer.value("OpShiftRightLogical", type_id(writer, U32), whole, _lowest_bit(writer, address))
    value = Extend(8 * stored.size, stored.signed)(writer, U32, moved)
    return is_set(writer, value) if stored is BOOL else value


def is_set(writer: Writer, word: int) -> int:
    return writer.value("OpINotEqual", type_id(writer, BOOL), word, constant(writer, U32, 0))


def store_in_word(writer: Writer, stored: Type, pointer: int, address: int, value: int, scope: Scope) -> None:
    word, shift = type_id(writer, U32), _lowest_bit(writer, address)
    if stored is BOOL:
        value = SELECTION["convert.bool", U32](writer, U32, value)
    mask = writer.value("OpShiftLeftLogical", word, constant(writer, U32, (1 << 8 * stored.size) - 1), shift)
    others = writer.value("OpBitwiseXor", word, mask, constant(writer, U32, U32.max))
    own = writer.value("OpBitwiseAnd", word, writer.value("OpShiftLeftLogical", word, value, shift), mask)
    writer.value("OpAtomicAnd", word, pointer, *relaxed(writer, scope), others)
    writer.value("OpAtomicOr", word, pointer, *relaxed(writer, scope), own)


def _lowest_bit(writer: Writer, address: int) -> int:
    word = type_id(writer, U32)
    byte = writer.value("OpBitwiseAnd", word, address, constant(writer, U32, 3))
    return writer.value("OpIMul", word, byte, constant(writer, U32, 8))
