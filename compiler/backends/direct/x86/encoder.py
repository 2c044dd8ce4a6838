"""The bytes and the text of an x86-64 instruction.

An instruction is, in this order:

    prefix   REX or VEX   opcode   ModRM   SIB   displacement   immediate

ModRM names two operands. Its `reg` field is a register, and its `rm` field is a register or memory, as `mod` says. SIB
follows it when an address has an index. These fields have three bits each, so the fourth bit of each register is in
REX, as R (for `reg`), X (the index) and B (`rm`, or the base), beside W, which asks for 64 bits. VEX packs the prefix,
REX and the opcode's map into two or three bytes, and adds a third register, `vvvv`. A fourth goes in the immediate.
"""

from functools import cache
from typing import NamedTuple

from ..assembly import Encoder, EncodingError, Instruction, Mem, Operand, Reference
from .rows import RBP, ROWS, RSP, XMM0, Row

_VEX_PREFIXES = {b"": 0, b"\x66": 1, b"\xf3": 2, b"\xf2": 3}
_VEX_MAPS = {b"\x0f": 1, b"\x0f\x38": 2, b"\x0f\x3a": 3}
_IMMEDIATE_SIZES = {"ib": 1, "iw": 2, "id": 4, "io": 8}
_SCALES = {1: 0, 2: 1, 4: 2, 8: 3}
_GENERAL, _VECTOR = range(16), range(XMM0, XMM0 + 16)
_SIGNED_BYTE, _SIGNED_32 = range(-128, 128), range(-(2**31), 2**31)
# Intel's recommended instructions that do nothing, by length.
_NOPS = [
    bytes.fromhex(each)
    for each in ("", "90", "6690", "0f1f00", "0f1f4000", "0f1f440000", "660f1f440000", "0f1f8000000000")
] + [bytes.fromhex("0f1f840000000000")]


class _Form(NamedTuple):
    """A row's encoding, parsed. `reg`, `rm`, `vvvv` and `fourth` say which operand each field holds, if any does."""

    is_vex: bool
    length: int  # VEX's L
    prefix: bytes
    wide: int  # REX's W
    escape: bytes  # the opcode's map
    opcode: int
    short_opcode: int | None
    digit: int
    adds_register: bool
    immediate_size: int
    reg: int | None
    rm: int | None
    vvvv: int | None
    fourth: int | None
    registers: tuple[range | None, ...]  # what each operand may be, if it is a number: a register, or an immediate
    byte_registers: tuple[int, ...]  # the operands that have 8 bits


@cache
def _form(row: Row) -> _Form:
    words = row.encoding.split()
    digit = next((int(word[1]) for word in words if word[0] == "/"), None)
    immediate_size = _IMMEDIATE_SIZES.get(words[-1], 0)
    *leading, opcodes = (word for word in words if word[0] in "0123456789ABCDEF")
    opcode, _, short_opcode = opcodes.partition("|")
    kinds = [slot.kind for slot in row.operands]
    fields = [index for index, kind in enumerate(kinds) if kind not in ("imm", "label", "label32")]
    fields += [0] * row.name.count("same")
    rm = next((index for index in fields if "m" in kinds[index]), fields[-1] if fields else None)
    if rm is not None:
        fields.remove(rm)
    fields.sort(reverse=rm == 0)  # in a store, `reg` is the last operand and `vvvv` the middle one
    reg, vvvv, fourth, *_ = (*[None] * (digit is not None), *fields, None, None, None)
    return _Form(
        is_vex="VEX" in words,
        length=int("L" in words),
        prefix=bytes.fromhex("".join(word for word in leading if not word.startswith("0F"))),
        wide=int("W" in words),
        escape=bytes.fromhex("".join(word for word in leading if word.startswith("0F"))),
        opcode=int(opcode, 16),
        short_opcode=int(short_opcode, 16) if short_opcode else None,
        digit=digit or 0,
        adds_register="+r" in words,
        immediate_size=immediate_size,
        reg=reg,
        rm=rm,
        vvvv=vvvv,
        fourth=fourth,
        registers=tuple(_numbers(kind, immediate_size, "W" in words) for kind in kinds),
        byte_registers=tuple(index for index, kind in enumerate(kinds) if kind in ("r8", "rm8")),
    )


def _numbers(kind: str, immediate_size: int, is_wide: bool) -> range | None:
    if kind == "imm":  # signed or unsigned, unless the machine extends its sign
        bits = 8 * immediate_size
        return _SIGNED_32 if is_wide and bits == 32 else range(-(2 ** (bits - 1)), 2**bits)
    return {"r": _GENERAL, "x": _VECTOR, "y": _VECTOR}.get(kind[0])


def _checked(instruction: Instruction) -> tuple[Row, _Form]:
    """The instruction's row and form. Raises unless the operands are of its kinds."""
    name, operands = instruction
    if (row := ROWS.get(name)) is None:
        raise EncodingError(f"x86-64 has no row {name!r}")
    form = _form(row)
    if len(operands) != len(row.operands):
        raise EncodingError(f"{name} takes {len(row.operands)} operands, and got {operands}")
    for operand, slot, numbers in zip(operands, row.operands, form.registers, strict=True):
        if isinstance(operand, int):
            fits = numbers is not None and operand in numbers
        elif isinstance(operand, str):
            fits = slot.kind.startswith("label")
        else:
            fits = "m" in slot.kind and slot.kind != "imm" and _is_address(operand)
        if not fits:
            raise EncodingError(f"{name} cannot take {operand} as its {slot.kind}")
    return row, form


def _is_address(mem: Mem) -> bool:
    base, disp, index, scale, label = mem
    if label is not None:
        return base is None and index is None and disp in _SIGNED_32
    has_good_index = index is None or (index in _GENERAL and index != RSP and scale in _SCALES)
    return has_good_index and disp in _SIGNED_32 and (index is not None if base is None else base in _GENERAL)


def _shortest(instruction: Instruction) -> Instruction:
    """For a move of a 64-bit immediate, one that extends 32 bits, if that gives the value."""
    match instruction:
        case Instruction("mov r64,imm", (int(register), int(value))) if -(2**63) <= value < 2**64:
            value = _signed(value, 8)
            if 0 <= value < 2**32:
                return Instruction("mov r32,imm", (register, value))
            if value in _SIGNED_32:
                return Instruction("mov rm64,imm", (register, value))
    return instruction


def _signed(value: int, size: int) -> int:
    return value - (1 << 8 * size) if value >> (8 * size - 1) > 0 else value


def encode(instruction: Instruction) -> bytes | Reference:
    if instruction.row == "mov r64,imm":
        instruction = _shortest(instruction)
    row, form = _checked(instruction)
    operands: tuple = instruction.operands
    if operands and isinstance(operands[0], str):
        return _branch(row, form, operands[0])

    opcode, immediate = form.opcode, b""
    if form.immediate_size:
        value, size = _signed(operands[-1], form.immediate_size), form.immediate_size
        if form.short_opcode is not None and value in _SIGNED_BYTE:
            opcode, size = form.short_opcode, 1
        immediate = value.to_bytes(size, "little", signed=True)
    elif form.fourth is not None:
        immediate = bytes([(operands[form.fourth] & 15) << 4])

    reg = form.digit if form.reg is None else operands[form.reg] & 15
    rm = None if form.rm is None else operands[form.rm]
    if rm is None:
        xb, modrm = 0, b""
    elif isinstance(rm, Mem):
        xb, modrm = _address(reg & 7, rm)
    elif form.adds_register:
        xb, modrm, opcode = rm >> 3, b"", opcode + (rm & 7)
    else:
        xb, modrm = rm >> 3 & 1, bytes([0xC0 | (reg & 7) << 3 | rm & 7])

    head = _prefixes(form, (reg >> 3) << 2 | xb, operands) + bytes([opcode]) + modrm
    if isinstance(rm, Mem) and rm.label is not None:
        return _relative(head, rm.label, rm.disp, 4, immediate)
    return head + immediate


def _prefixes(form: _Form, rxb: int, operands: tuple) -> bytes:
    """All that comes before the opcode. `rxb` has the fourth bits of the registers in ModRM and SIB."""
    if form.is_vex:
        vvvv = 0 if form.vvvv is None else operands[form.vvvv] & 15
        last = (vvvv ^ 15) << 3 | form.length << 2 | _VEX_PREFIXES[form.prefix]
        if form.escape == b"\x0f" and not form.wide and not rxb & 3:
            return bytes([0xC5, (rxb ^ 4) << 5 | last])
        return bytes([0xC4, (rxb ^ 7) << 5 | _VEX_MAPS[form.escape], form.wide << 7 | last])
    # Without REX, the byte registers 4 to 7 are ah, ch, dh and bh.
    if form.wide or rxb or any(operands[index] in (4, 5, 6, 7) for index in form.byte_registers):
        return form.prefix + bytes([0x40 | form.wide << 3 | rxb]) + form.escape
    return form.prefix + form.escape


def _address(reg: int, mem: Mem) -> tuple[int, bytes]:
    """REX's bits X and B, and the bytes from ModRM to the displacement. A label's displacement is left out."""
    base, disp, index, scale, label = mem
    if label is not None:
        return 0, bytes([reg << 3 | RBP])
    # With `mod` 0, the number of rbp means that there is no base. So rbp and r13 always have a displacement.
    if base is None:
        mod, size, base = 0, 4, RBP
    elif disp == 0 and base & 7 != RBP:
        mod, size = 0, 0
    else:
        mod, size = (1, 1) if disp in _SIGNED_BYTE else (2, 4)
    displacement = disp.to_bytes(size, "little", signed=True)
    # As `rm`, the number of rsp means that SIB follows, and as the index that there is none.
    if index is None and base & 7 != RSP:
        return base >> 3, bytes([mod << 6 | reg << 3 | base & 7]) + displacement
    if index is None:
        index, scale = RSP, 1
    sib = _SCALES[scale] << 6 | (index & 7) << 3 | base & 7
    return (index >> 3) << 1 | base >> 3, bytes([mod << 6 | reg << 3 | RSP, sib]) + displacement


def _branch(row: Row, form: _Form, label: str) -> Reference:
    longer = Instruction(f"{row.name}32", (label,)) if form.immediate_size == 1 else None
    return _relative(form.escape + bytes([form.opcode]), label, 0, form.immediate_size, longer=longer)


def _relative(
    head: bytes, label: str, addend: int, field: int, tail: bytes = b"", longer: Instruction | None = None
) -> Reference:
    """An instruction with a field of `field` bytes, which holds the distance from its end to `label + addend`."""
    size = len(head) + field + len(tail)
    bias, limit = addend - size, 1 << (8 * field - 1)

    def finish(here: int, target: int) -> bytes:
        return head + (target - here + bias).to_bytes(field, "little", signed=True) + tail

    return Reference(label, size, range(-limit - bias, limit - bias), finish, longer)


def padding(size: int) -> bytes:
    whole, rest = divmod(size, len(_NOPS) - 1)
    return _NOPS[-1] * whole + _NOPS[rest]


_STEMS = ("ax", "cx", "dx", "bx", "sp", "bp", "si", "di")
_NAMES = {
    "8": ("al", "cl", "dl", "bl", "spl", "bpl", "sil", "dil", *(f"r{n}b" for n in range(8, 16))),
    "16": (*_STEMS, *(f"r{n}w" for n in range(8, 16))),
    "32": (*(f"e{stem}" for stem in _STEMS), *(f"r{n}d" for n in range(8, 16))),
    "64": (*(f"r{stem}" for stem in _STEMS), *(f"r{n}" for n in range(8, 16))),
}
_POINTERS = {1: "byte", 2: "word", 4: "dword", 8: "qword", 16: "xmmword", 32: "ymmword"}


def register_name(register: int, kind: str = "") -> str:
    """The register's name as an operand of that kind; by default, that of the whole register."""
    if register >= XMM0:
        return f"{kind[:1] or 'x'}mm{register - XMM0}"
    return _NAMES[kind.lstrip("rm") or "64"][register]


def spell(instruction: Instruction) -> str:
    """The instruction in Intel's syntax. The choice among its encodings is left to the assembler."""
    row, _ = _checked(instruction)
    mnemonic, _, kinds = row.name.partition(" ")
    given = iter(zip(instruction.operands, row.operands, strict=True))
    texts: list[str] = []
    for kind in filter(None, kinds.split(",")):
        if kind in ("cl", "same"):
            texts.append("cl" if kind == "cl" else texts[0])
        else:
            operand, slot = next(given)
            texts.append(_spell_operand(operand, kind, slot.size))
    return f"{mnemonic} {', '.join(texts)}".strip()


def _spell_operand(operand: Operand, kind: str, size: int) -> str:
    if isinstance(operand, str):
        return operand
    if isinstance(operand, int):
        return str(operand) if kind == "imm" else register_name(operand, kind)
    base, disp, index, scale, label = operand
    terms = [] if label is None else ["rip", label]
    terms += [] if base is None else [register_name(base)]
    terms += [] if index is None else [f"{register_name(index)}*{scale}"]
    address = f"[{'+'.join(terms)}{f'{disp:+}' if disp else ''}]"
    return f"{_POINTERS[size]} ptr {address}" if size else address


ENCODER = Encoder(encode, spell, padding, (".intel_syntax noprefix",))
