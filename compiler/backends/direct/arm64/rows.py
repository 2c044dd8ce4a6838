"""The AArch64 instructions, one row each: a name, and the 32 bits that its operands' fields are added to.

A row is named as the assembler spells it, with a kind in place of each operand, as in "add x,x,x,lsl". The kinds are:

    w, x                 a general register, or the zero register
    wsp, xsp             a general register, or the stack pointer
    b, h, s, d, q        the low 1 to 16 bytes of a vector register
    8b … 2d, s0, d0      a vector register as lanes, or its first lane
    m                    memory
    imm12, imm16, mask   the immediate of an addition, of a move, and of a logical operation
    float                the bits of one of the 256 floats that `fmov` can make
    lsl, lsr, asr, hw    a shift of the operand before; `hw` is by 0, 16, 32 or 48
    left, right          the count of a shift;  `vleft` and `vright` are the same for lanes
    cond, notcond        a condition, which `notcond` holds negated
    label, page, lo12    a label: its distance, that of its page of 4 KiB, and its offset in that page

Anything else in a name is only spelled. A row with no bits is a macro, which the encoder expands.
"""

from collections.abc import Iterator
from typing import NamedTuple

from ..assembly import Slot

X16, X17, LINK, SP = 16, 17, 30, 31  # only the encoder uses x17, for an address that no field can hold
V0 = 32  # and so on, to 63
ZR = 64

# In the order of their codes, so that flipping the lowest bit negates one.
CONDITIONS = ("eq", "ne", "hs", "lo", "mi", "pl", "vs", "vc", "hi", "ls", "ge", "lt", "gt", "le")
GENERAL_KINDS = ("w", "x", "wsp", "xsp")
VECTOR_KINDS = ("b", "h", "s", "d", "q", "8b", "16b", "4h", "8h", "2s", "4s", "2d", "s0", "d0")
LITERALS = ("#0", "#0.0", "uxtx")
_WIDE = 1 << 31


class Row(NamedTuple):
    name: str
    word: int | None
    operands: tuple[Slot, ...]
    fields: str  # where each register goes, in turn, by the manual's letter: Rd, Rn, Rm or Ra. "*" is both Rn and Rm


def _row(name: str, word: int | None, fields: str = "dnma", first: str = "w", size: int = 0) -> Row:
    """`first` is the first operand's access; the others are read. `size` is that of `m`."""
    kinds = [kind for kind in name.partition(" ")[2].split(",") if kind and kind not in LITERALS]
    slots = []
    for index, kind in enumerate(kinds):
        if kind in GENERAL_KINDS or kind in VECTOR_KINDS:
            slots.append(Slot(kind, "r" if index else first))
        else:
            slots.append(Slot(kind, "" if kind != "m" or not size else "w" if first == "r" else "r", size))
    return Row(name, word, tuple(slots), fields)


def _integer_rows(r: str) -> Iterator[Row]:
    """The rows for 32 or 64 bits, as `r` is "w" or "x"."""
    sf = _WIDE * (r == "x")
    for name, word in (("add", 0x11000000), ("sub", 0x51000000)):
        yield _row(f"{name} {r}sp,{r}sp,imm12", sf | word)
    for name, word in (("cmp", 0x7100001F), ("cmn", 0x3100001F)):
        yield _row(f"{name} {r}sp,imm12", sf | word, "n", "r")
    for name, word in (("and", 0x12000000), ("orr", 0x32000000), ("eor", 0x52000000)):
        yield _row(f"{name} {r}sp,{r},mask", sf | word)
    yield _row(f"tst {r},mask", sf | 0x7200001F, "n", "r")
    for name, word in (("add", 0x0B), ("sub", 0x4B), ("and", 0x0A), ("orr", 0x2A), ("eor", 0x4A)):
        yield _row(f"{name} {r},{r},{r}", sf | word << 24)
        for code, shift in enumerate(("lsl", "lsr", "asr")):
            yield _row(f"{name} {r},{r},{r},{shift}", sf | word << 24 | code << 22)
    yield _row(f"cmp {r},{r}", sf | 0x6B00001F, "nm", "r")
    yield _row(f"neg {r},{r}", sf | 0x4B0003E0, "dm")
    yield _row(f"mov {r},{r}", sf | 0x2A0003E0, "dm")
    yield _row(f"movn {r},imm16,hw", sf | 0x12800000)
    yield _row(f"movz {r},imm16,hw", sf | 0x52800000)
    yield _row(f"movk {r},imm16,hw", sf | 0x72800000, first="rw")
    yield _row(f"mul {r},{r},{r}", sf | 0x1B007C00)
    yield _row(f"madd {r},{r},{r},{r}", sf | 0x1B000000)
    yield _row(f"msub {r},{r},{r},{r}", sf | 0x1B008000)
    for name, opcode in (("udiv", 2), ("sdiv", 3), ("lsl", 8), ("lsr", 9), ("asr", 10)):
        yield _row(f"{name} {r},{r},{r}", sf | 0x1AC00000 | opcode << 10)
    for name, word in ((f"lsl {r},{r},left", 0x53), (f"lsr {r},{r},right", 0x53), (f"asr {r},{r},right", 0x13)):
        yield _row(name, sf | sf >> 9 | word << 24)
    yield _row(f"csel {r},{r},{r},cond", sf | 0x1A800000)
    yield _row(f"cset {r},notcond", sf | 0x1A9F07E0)
    yield _row(f"mov {r},imm", None)


def _other_general_rows() -> Iterator[Row]:
    yield _row("add xsp,xsp,x,uxtx", 0x8B206000)
    yield _row("umulh x,x,x", 0x9BC07C00)
    yield _row("sxtb w,w", 0x13001C00)
    yield _row("sxth w,w", 0x13003C00)
    yield _row("sxtw x,w", 0x93407C00)
    yield _row("uxtb w,w", 0x53001C00)
    yield _row("uxth w,w", 0x53003C00)
    yield _row("adrp x,page", 0x90000000)
    yield _row("add xsp,xsp,lo12", 0x91000000)
    yield _row("lea xsp,m", None)  # the address itself
    for code, condition in enumerate(CONDITIONS):
        yield _row(f"b.{condition} label", 0x54000000 | code)
        yield _row(f"b.{condition} far", None)  # reaches as far as `b`
    yield _row("b label", 0x14000000)
    yield _row("bl label", 0x94000000)
    yield _row("blr x", 0xD63F0000, "n", "r")
    yield _row("blr m", None)  # calls the address that is stored there
    yield _row("ret", 0xD65F03C0)
    yield _row("brk #0", 0xD4200000)


def _memory_rows() -> Iterator[Row]:
    """The bits are those of the form with a signed offset of 9 bits. The encoder turns it into the others."""
    for ending, kind, size, word in (
        ("b", "w", 1, 0x38000000),
        ("h", "w", 2, 0x78000000),
        ("", "w", 4, 0xB8000000),
        ("", "x", 8, 0xF8000000),
        ("", "h", 2, 0x7C000000),
        ("", "s", 4, 0xBC000000),
        ("", "d", 8, 0xFC000000),
        ("", "q", 16, 0x3C800000),
    ):
        yield _row(f"str{ending} {kind},m", word, first="r", size=size)
        yield _row(f"ldr{ending} {kind},m", word | 1 << 22, size=size)
    yield _row("ldrsb w,m", 0x38C00000, size=1)
    yield _row("ldrsh w,m", 0x78C00000, size=2)
    yield _row("ldrsw x,m", 0xB8800000, size=4)


# Each one's bits for a scalar and for a vector.
_FLOAT_BINARY = {
    "fadd": (0x1E202800, 0x4E20D400),
    "fsub": (0x1E203800, 0x4EA0D400),
    "fmul": (0x1E200800, 0x6E20DC00),
    "fdiv": (0x1E201800, 0x6E20FC00),
}
_FLOAT_UNARY = {
    "fabs": (0x1E20C000, 0x4EA0F800),
    "fneg": (0x1E214000, 0x6EA0F800),
    "fsqrt": (0x1E21C000, 0x6EA1F800),
    "frintn": (0x1E244000, 0x4E218800),
    "frintp": (0x1E24C000, 0x4EA18800),
    "frintm": (0x1E254000, 0x4E219800),
    "frintz": (0x1E25C000, 0x4EA19800),
}


def _float_rows(f: str, v: str) -> Iterator[Row]:
    """The rows for singles or doubles, whose kinds are `f` as a scalar and `v` as a vector."""
    double = (f == "d") << 22
    for name, (scalar, vector) in _FLOAT_BINARY.items():
        yield _row(f"{name} {f},{f},{f}", scalar | double)
        yield _row(f"{name} {v},{v},{v}", vector | double)
    for name, (scalar, vector) in _FLOAT_UNARY.items():
        yield _row(f"{name} {f},{f}", scalar | double)
        yield _row(f"{name} {v},{v}", vector | double)
    for name, word in (("fcmeq", 0x4E20E400), ("fcmge", 0x6E20E400), ("fcmgt", 0x6EA0E400)):
        yield _row(f"{name} {v},{v},{v}", word | double)
    for is_unsigned, sign in enumerate("su"):
        for r, sf in (("w", 0), ("x", _WIDE)):
            yield _row(f"{sign}cvtf {f},{r}", sf | 0x1E220000 | double | is_unsigned << 16)
            yield _row(f"fcvtz{sign} {r},{f}", sf | 0x1E380000 | double | is_unsigned << 16)
        yield _row(f"{sign}cvtf {v},{v}", 0x4E21D800 | double | is_unsigned << 29)
        yield _row(f"fcvtz{sign} {v},{v}", 0x4EA1B800 | double | is_unsigned << 29)
    r, sf = ("x", _WIDE) if double else ("w", 0)
    yield _row(f"fmov {r},{f}", sf | 0x1E260000 | double)
    yield _row(f"fmov {f},{r}", sf | 0x1E270000 | double)
    yield _row(f"fmov {f},float", 0x1E201000 | double)
    yield _row(f"fcmp {f},{f}", 0x1E202000 | double, "nm", "r")
    yield _row(f"fcmp {f},#0.0", 0x1E202008 | double, "n", "r")
    yield _row(f"fcsel {f},{f},{f},cond", 0x1E200C00 | double)


_INTEGER_LANES = {
    "add": 0x4E208400, "sub": 0x6E208400, "sshl": 0x4E204400, "ushl": 0x6E204400,
    "cmeq": 0x6E208C00, "cmgt": 0x4E203400, "cmge": 0x4E203C00, "cmhi": 0x6E203400, "cmhs": 0x6E203C00,
}  # fmt: skip


def _vector_rows() -> Iterator[Row]:
    for v, r, lane, size in (("4s", "w", "s0", 2), ("2d", "x", "d0", 3)):  # a lane has 2**size bytes
        for name, word in _INTEGER_LANES.items():
            yield _row(f"{name} {v},{v},{v}", word | size << 22)
        yield _row(f"neg {v},{v}", 0x6E20B800 | size << 22)
        yield _row(f"shl {v},{v},vleft", 0x4F005400)
        yield _row(f"sshr {v},{v},vright", 0x4F000400)
        yield _row(f"ushr {v},{v},vright", 0x6F000400)
        yield _row(f"dup {v},{r}", 0x4E000C00 | 1 << 16 + size)
        yield _row(f"dup {v},{lane}", 0x4E000400 | 1 << 16 + size)
    for size, (narrow, wide) in enumerate((("8b", "8h"), ("4h", "4s"), ("2s", "2d"))):
        yield _row(f"xtn {narrow},{wide}", 0x0E212800 | size << 22)
        yield _row(f"sxtl {wide},{narrow}", 0x0F00A400 | 1 << 19 + size)
        yield _row(f"uxtl {wide},{narrow}", 0x2F00A400 | 1 << 19 + size)
    for name, word in (("and", 0x4E201C00), ("orr", 0x4EA01C00), ("eor", 0x6E201C00)):
        yield _row(f"{name} 16b,16b,16b", word)
    yield _row("bsl 16b,16b,16b", 0x6E601C00, first="rw")
    yield _row("mvn 16b,16b", 0x6E205800)
    yield _row("mov 16b,16b", 0x4EA01C00, "d*")
    yield _row("movi 2d,#0", 0x6F00E400)
    yield _row("mul 4s,4s,4s", 0x4EA09C00)
    yield _row("rev64 4s,4s", 0x4EA00800)
    yield _row("uaddlp 2d,4s", 0x6EA02800)
    yield _row("umlal 2d,2s,2s", 0x2EA08000, first="rw")
    yield _row("fcvt d,s", 0x1E22C000)
    yield _row("fcvt s,d", 0x1E624000)
    yield _row("fcvtl 2d,2s", 0x0E617800)
    yield _row("fcvtn 2s,2d", 0x0E616800)


ROWS = {
    row.name: row
    for row in (
        *_integer_rows("w"),
        *_integer_rows("x"),
        *_other_general_rows(),
        *_memory_rows(),
        *_float_rows("s", "4s"),
        *_float_rows("d", "2d"),
        *_vector_rows(),
    )
}


def negate(condition: str) -> str:
    return CONDITIONS[CONDITIONS.index(condition) ^ 1]
