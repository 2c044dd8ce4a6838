"""The bytes and the text of an AArch64 instruction.

Every instruction is 32 bits: its row's, and a field for each operand. So no field holds a whole constant or address,
and what does not fit is first expanded into several instructions, as an assembler's macros would be.
"""

from collections.abc import Callable, Sequence
from typing import Any

from ..assembly import Encoder, EncodingError, Instruction, Mem, Reference, Slot
from .immediates import addend_field, fits_offset, float_field, float_of, mask_field
from .rows import CONDITIONS, GENERAL_KINDS, LITERALS, ROWS, SP, V0, VECTOR_KINDS, X17, ZR, Row, negate

_NOP = 0xD503201F
_PAGE = 1 << 12
_POSITIONS = {"d": 1, "n": 1 << 5, "a": 1 << 10, "m": 1 << 16, "*": 1 << 5 | 1 << 16}  # to multiply a register by
_LABEL_KINDS = ("label", "page", "lo12")
_CONDITIONAL_REACH, _BRANCH_REACH, _PAGE_REACH = 1 << 20, 1 << 27, (1 << 32) - _PAGE


def _instruction(row: str, *operands: Any) -> Instruction:
    return Instruction(row, operands)


def _row_of(instruction: Instruction) -> Row:
    name, operands = instruction
    if (row := ROWS.get(name)) is None:
        raise EncodingError(f"AArch64 has no row {name!r}")
    if len(operands) != len(row.operands):
        raise EncodingError(f"{name} takes {len(row.operands)} operands, and got {operands}")
    return row


# Macros


def expand(instruction: Instruction) -> list[Instruction]:
    """Instructions of 32 bits each that do what `instruction` does. They may change x17, and no flag."""
    row = _row_of(instruction)
    match instruction.row, instruction.operands:
        case "mov w,imm" | "mov x,imm", (int(register), int(value)):
            return _constant(row.operands[0].kind, register, value)
        case "lea xsp,m", (int(register), Mem(index=None) as place):
            return _address(register, place)
        case "blr m", (Mem() as place,):
            return [*expand(_instruction("ldr x,m", X17, place)), _instruction("blr x", X17)]
        case name, (str(label),) if name.endswith(" far"):
            return [_instruction(f"b.{negate(name[2:4])} label", 8), _instruction("b label", label)]
        case name, (register, Mem(None, 0, None, _, str(label))):
            return [_instruction("adrp x,page", X17, label), _instruction(name, register, Mem(X17, label=label))]
        case name, (register, Mem(_, offset, None, _, None) as place) if row.operands[1].size:
            if not fits_offset(offset, row.operands[1].size):
                return [*_address(X17, place), _instruction(name, register, Mem(X17))]
    return [instruction]


def _constant(kind: str, register: int, value: int) -> list[Instruction]:
    """Set 16 bits and clear or set the rest, and then insert whichever other 16 differ. Or take it as a mask."""
    bits = 64 if kind == "x" else 32
    if not -(1 << bits - 1) <= value < 1 << bits:
        raise EncodingError(f"{value} does not fit {bits} bits")
    value %= 1 << bits
    parts = {shift: value >> shift & 0xFFFF for shift in range(0, bits, 16)}
    filler = max((0, 0xFFFF), key=list(parts.values()).count)
    first, *others = [shift for shift, part in parts.items() if part != filler] or [0]
    if others and mask_field(value, bits) is not None:
        return [_instruction(f"orr {kind}sp,{kind},mask", register, ZR, value)]
    start = _instruction(f"mov{'n' if filler else 'z'} {kind},imm16,hw", register, parts[first] ^ filler, first)
    return [start, *(_instruction(f"movk {kind},imm16,hw", register, parts[shift], shift) for shift in others)]


def _address(register: int, place: Mem) -> list[Instruction]:
    base, offset, _, _, label = place
    if label is not None and base is None and not offset:
        return [
            _instruction("adrp x,page", register, label),
            _instruction("add xsp,xsp,lo12", register, register, label),
        ]
    if label is not None:
        raise EncodingError(f"a label in an address takes no register and no offset: {place}")
    if abs(offset) >> 24:
        return [*_constant("x", X17, offset), _instruction("add xsp,xsp,x,uxtx", register, base, X17)]
    row = f"{'sub' if offset < 0 else 'add'} xsp,xsp,imm12"
    first, *rest = [part for part in (abs(offset) & ~0xFFF, abs(offset) & 0xFFF) if part] or [0]
    return [_instruction(row, register, base, first), *(_instruction(row, register, register, part) for part in rest)]


# Fields


def _moved(field: int | None, position: int) -> int | None:
    return None if field is None else field << position


def _shift(count: int, bits: int) -> int | None:
    return count << 10 if 0 <= count < bits else None


# For each kind of immediate: its bits, from its value and the width that the instruction works in; or None.
_IMMEDIATES: dict[str, Callable[[int, int], int | None]] = {
    "imm12": lambda value, _: _moved(addend_field(value), 10),
    "imm16": lambda value, _: value << 5 if 0 <= value <= 0xFFFF else None,
    "hw": lambda value, bits: value // 16 << 21 if value in range(0, bits, 16) else None,
    "mask": lambda value, bits: _moved(mask_field(value, bits), 10),
    "float": lambda value, bits: _moved(float_field(value, bits), 13),
    **dict.fromkeys(("lsl", "lsr", "asr"), _shift),
    # A shift is a move of a bit field: a rotation, and the last bit to take.
    "left": lambda count, bits: -count % bits << 16 | bits - 1 - count << 10 if 0 <= count < bits else None,
    "right": lambda count, bits: count << 16 | bits - 1 << 10 if 0 <= count < bits else None,
    "vleft": lambda count, bits: bits + count << 16 if 0 <= count < bits else None,
    "vright": lambda count, bits: 2 * bits - count << 16 if 0 < count <= bits else None,
}


def _width(row: Row) -> int:
    return 64 if row.operands[0].kind in ("x", "xsp", "d", "2d") else 32


def _register_field(kind: str, register: Any) -> int | None:
    if type(register) is not int:
        return None
    if kind in VECTOR_KINDS:
        return register - V0 if V0 <= register < V0 + 32 else None
    is_special = register == (SP if kind.endswith("sp") else ZR)
    return 31 if is_special else register if 0 <= register < SP else None


def _memory_field(place: Mem, size: int, target: int) -> int | None:
    base, offset, index, scale, label = place
    if label is not None:
        offset = target % _PAGE
    if (base := _register_field("xsp", base)) is None:
        return None
    if index is not None:
        if offset or label or scale not in (1, size) or (index := _register_field("x", index)) is None:
            return None
        return base << 5 | 0x00206800 | index << 16 | (scale > 1) << 12
    if offset in range(0, size << 12, size):
        return base << 5 | 1 << 24 | offset // size << 10
    return base << 5 | (offset & 0x1FF) << 12 if label is None and fits_offset(offset, size) else None


def _label_field(row: Row, kind: str, here: int, target: int) -> int | None:
    if kind == "lo12":
        return target % _PAGE << 10
    if kind == "page":
        pages = target // _PAGE - here // _PAGE
        return (pages & 3) << 29 | (pages >> 2 & 0x7FFFF) << 5
    words, rest = divmod(target - here, 4)
    return None if rest else (words & 0x7FFFF) << 5 if row.name.startswith("b.") else words & 0x3FFFFFF


def _field(row: Row, slot: Slot, operand: Any, here: int, target: int) -> int | None:
    """The bits of an operand that is not a register, or None if it is not of its kind."""
    kind = slot.kind
    if kind in _IMMEDIATES:
        return _IMMEDIATES[kind](operand, _width(row)) if type(operand) is int else None
    if kind == "m":
        return _memory_field(operand, slot.size, target) if isinstance(operand, Mem) else None
    if kind in ("cond", "notcond"):
        return (CONDITIONS.index(operand) ^ (kind == "notcond")) << 12 if operand in CONDITIONS else None
    if kind == "label" and operand == 8:  # the instruction after the next
        return _label_field(row, kind, 0, 8)
    return _label_field(row, kind, here, target) if type(operand) is str else None


def _word(instruction: Instruction, here: int = 0, target: int = 0) -> int:
    """The 32 bits of an instruction at the address `here`, whose label, if it has one, is at `target`."""
    row = _row_of(instruction)
    if (word := row.word) is None:
        raise EncodingError(f"{row.name} cannot take {instruction.operands}")
    letters = iter(row.fields)
    for operand, slot in zip(instruction.operands, row.operands, strict=True):
        if slot.kind in GENERAL_KINDS or slot.kind in VECTOR_KINDS:
            number, position = _register_field(slot.kind, operand), _POSITIONS[next(letters)]
            field = None if number is None else number * position
        else:
            field = _field(row, slot, operand, here, target)
        if field is None:
            raise EncodingError(f"{row.name} cannot take {operand} as its {slot.kind}")
        word |= field
    return word


def _label_in(instructions: Sequence[Instruction]) -> str | None:
    for instruction in instructions:
        for operand, slot in zip(instruction.operands, ROWS[instruction.row].operands, strict=True):
            if slot.kind in _LABEL_KINDS and isinstance(operand, str):
                return operand
    return None


def encode(instruction: Instruction) -> bytes | Reference:
    parts = expand(instruction)

    def finish(here: int, target: int) -> bytes:
        words = [_word(part, here + 4 * index, target) for index, part in enumerate(parts)]
        return b"".join([word.to_bytes(4, "little") for word in words])

    if (label := _label_in(parts)) is None:
        return finish(0, 0)
    name, size = instruction.row, 4 * len(parts)
    if name.startswith("b.") and name.endswith("label"):
        longer = _instruction(name.replace("label", "far"), label)
        return Reference(label, size, range(-_CONDITIONAL_REACH, _CONDITIONAL_REACH), finish, longer)
    limit = _BRANCH_REACH if name.endswith(("label", "far")) else _PAGE_REACH
    return Reference(label, size, range(size - 4 - limit, limit), finish)


def padding(size: int) -> bytes:
    """Zeros as far as the next whole instruction, since only data ends elsewhere, and then `nop`s."""
    return bytes(size % 4) + _NOP.to_bytes(4, "little") * (size // 4)


# Text


def register_name(register: int, kind: str = "") -> str:
    """The register's name as an operand of that kind; by default, that of the whole register."""
    if V0 <= register < ZR:
        number = register - V0
        if kind in ("s0", "d0"):
            return f"v{number}.{kind[0]}[0]"
        return f"v{number}.{kind}" if len(kind) > 1 else f"{kind or 'v'}{number}"
    letter = kind[:1] or "x"
    return {SP: "sp" if letter == "x" else "wsp", ZR: f"{letter}zr"}.get(register, f"{letter}{register}")


def spell(instruction: Instruction) -> str:
    """The instruction as GNU as spells it. A macro takes a line for each of its instructions."""
    return "\n    ".join(map(_spell_one, expand(instruction)))


def _spell_one(instruction: Instruction) -> str:
    _word(instruction)  # which refuses what the machine lacks
    row, given = ROWS[instruction.row], iter(instruction.operands)
    mnemonic, _, kinds = row.name.partition(" ")
    texts = [kind if kind in LITERALS else _spell_operand(next(given), kind, row) for kind in kinds.split(",") if kind]
    return f"{mnemonic} {', '.join(texts)}".strip()


def _spell_operand(operand: Any, kind: str, row: Row) -> str:
    if kind in GENERAL_KINDS or kind in VECTOR_KINDS:
        return register_name(operand, kind)
    match kind, operand:
        case "m", Mem(int(base), _, int(index), scale):
            shift = f", lsl #{scale.bit_length() - 1}" * (scale > 1)
            return f"[{register_name(base)}, {register_name(index)}{shift}]"
        case "m", Mem(int(base), offset, None, _, label):
            return f"[{register_name(base)}{f', :lo12:{label}' if label else f', #{offset}' * bool(offset)}]"
        case "lo12", label:
            return f":lo12:{label}"
        case "label", int():
            return f".+{operand}"
        case _, str():
            return operand
        case "lsl" | "lsr" | "asr" | "hw", count:
            return f"{kind.replace('hw', 'lsl')} #{count}"
        case "float", bits:
            return f"#{float_of(float_field(bits, _width(row)) or 0)}"
    return f"#{operand:#x}" if kind in ("mask", "imm16") else f"#{operand}"


ENCODER = Encoder(encode, spell, padding, ())
