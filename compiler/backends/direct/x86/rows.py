"""The x86-64 instructions, one row each.

A row is named by its Intel form, destination first, as in "add r64,rm64". The kinds of operand are:

    r8 … r64    a general register        rm8 … rm64   that, or memory       m       memory
    x, y        a vector register         xm, ym       that, or memory       imm     an immediate
    label       where to branch           label32      the same, always in 32 bits
    cl          the register cl           same         the first operand again, whose old value does not matter

`cl` and `same` are only spelled: the caller gives no operand for them.

An encoding is written much as in Intel's manual. In order: `VEX` and `L` (256 bits), or a prefix; `W` (64 bits); the
opcode map; the opcode, and after `|` the one that takes its immediate as a signed byte; `/digit` where ModRM's `reg`
extends the opcode, or `+r` where the register is added to it; and `ib`, `iw`, `id` or `io` for the immediate's size.

Without VEX, a memory operand of 16 bytes must be aligned, except in `movups` and `movdqu`.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..assembly import Slot

RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8, R9, R10, R11, R12, R13, R14, R15 = range(16)
XMM0 = 16  # and so on, to 31

# In the order of their codes, so that flipping the lowest bit negates one.
CONDITIONS = ("o", "no", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "np", "l", "ge", "le", "g")


class Row(NamedTuple):
    name: str
    encoding: str
    operands: tuple[Slot, ...]
    flags: str  # "r" if it reads the status flags, "w" if it changes any
    reads: tuple[int, ...]  # registers that it uses without naming them, the stack pointer apart
    writes: tuple[int, ...]


def _row(
    name: str,
    encoding: str,
    first: str = "w",
    flags: str = "",
    size: int = 0,
    reads: tuple[int, ...] = (),
    writes: tuple[int, ...] = (),
) -> Row:
    """`first` is the first operand's access; the others are read. `size` is that of `m`, `xm` or `ym` in memory."""
    return Row(name, encoding, _slots(name.partition(" ")[2], first, size), flags, reads, writes)


@cache
def _slots(kinds: str, first: str, size: int) -> tuple[Slot, ...]:
    def slot(kind: str, access: str) -> Slot:
        if kind in ("imm", "label", "label32") or (kind == "m" and not size):
            return Slot(kind, "")
        if kind.startswith("rm"):
            return Slot(kind, access, int(kind[2:]) // 8)
        return Slot(kind, access, size if kind.endswith("m") else 0)

    given = [kind for kind in kinds.split(",") if kind not in ("", "cl", "same")]
    return tuple(slot(kind, "r" if index else first) for index, kind in enumerate(given))


def _integer_rows(n: int, w: str) -> Iterator[Row]:
    """The rows for `n` bits, which `w` selects."""
    for digit, name in ((0, "add"), (1, "or"), (4, "and"), (5, "sub"), (6, "xor"), (7, "cmp")):
        first = "r" if name == "cmp" else "rw"
        yield _row(f"{name} r{n},rm{n}", f"{w} {8 * digit + 3:02X}", first, "w")
        yield _row(f"{name} rm{n},r{n}", f"{w} {8 * digit + 1:02X}", first, "w")
        yield _row(f"{name} rm{n},imm", f"{w} 81|83 /{digit} id", first, "w")
    for digit, name in ((0, "rol"), (1, "ror"), (4, "shl"), (5, "shr"), (7, "sar")):
        yield _row(f"{name} rm{n},imm", f"{w} C1 /{digit} ib", "rw", "w")
        yield _row(f"{name} rm{n},cl", f"{w} D3 /{digit}", "rw", "w", reads=(RCX,))
    for prefix, name in (("66", "shlx"), ("F2", "shrx"), ("F3", "sarx")):  # BMI2
        yield _row(f"{name} r{n},rm{n},r{n}", f"VEX {prefix} {w} 0F38 F7")
    for code, condition in enumerate(CONDITIONS):
        yield _row(f"cmov{condition} r{n},rm{n}", f"{w} 0F {0x40 + code:02X}", "rw", "r")
    yield _row(f"test rm{n},r{n}", f"{w} 85", "r", "w")
    yield _row(f"test rm{n},imm", f"{w} F7 /0 id", "r", "w")
    yield _row(f"btr rm{n},imm", f"{w} 0F BA /6 ib", "rw", "w")
    yield _row(f"btc rm{n},imm", f"{w} 0F BA /7 ib", "rw", "w")
    yield _row(f"not rm{n}", f"{w} F7 /2", "rw")
    yield _row(f"neg rm{n}", f"{w} F7 /3", "rw", "w")
    yield _row(f"mul rm{n}", f"{w} F7 /4", "r", "w", reads=(RAX,), writes=(RAX, RDX))
    yield _row(f"imul rm{n}", f"{w} F7 /5", "r", "w", reads=(RAX,), writes=(RAX, RDX))
    yield _row(f"div rm{n}", f"{w} F7 /6", "r", "w", reads=(RAX, RDX), writes=(RAX, RDX))
    yield _row(f"idiv rm{n}", f"{w} F7 /7", "r", "w", reads=(RAX, RDX), writes=(RAX, RDX))
    yield _row(f"imul r{n},rm{n}", f"{w} 0F AF", "rw", "w")
    yield _row(f"imul r{n},rm{n},imm", f"{w} 69|6B id", "w", "w")
    yield _row(f"lea r{n},m", f"{w} 8D")
    yield _row(f"mov r{n},rm{n}", f"{w} 8B")
    yield _row(f"mov rm{n},r{n}", f"{w} 89")
    yield _row(f"mov rm{n},imm", f"{w} C7 /0 id")
    yield _row(f"movzx r{n},rm8", f"{w} 0F B6")
    yield _row(f"movzx r{n},rm16", f"{w} 0F B7")
    yield _row(f"movsx r{n},rm8", f"{w} 0F BE")
    yield _row(f"movsx r{n},rm16", f"{w} 0F BF")


def _other_general_rows() -> Iterator[Row]:
    for code, condition in enumerate(CONDITIONS):
        yield _row(f"set{condition} rm8", f"0F {0x90 + code:02X} /0", "w", "r")  # the other bits stay as they were
        yield _row(f"j{condition} label", f"{0x70 + code:02X} ib", flags="r")
        yield _row(f"j{condition} label32", f"0F {0x80 + code:02X} id", flags="r")
    yield _row("jmp label", "EB ib")
    yield _row("jmp label32", "E9 id")
    yield _row("jmp rm64", "FF /4", "r")
    yield _row("call label", "E8 id")
    yield _row("call rm64", "FF /2", "r")
    yield _row("ret", "C3")
    yield _row("ud2", "0F 0B")
    yield _row("cpuid", "0F A2", reads=(RAX, RCX), writes=(RAX, RCX, RDX, RBX))
    yield _row("xgetbv", "0F01 D0", reads=(RCX,), writes=(RAX, RDX))
    yield _row("push r64", "50 +r", "r")
    yield _row("pop r64", "58 +r")
    yield _row("cdq", "99", reads=(RAX,), writes=(RDX,))
    yield _row("cqo", "W 99", reads=(RAX,), writes=(RDX,))
    yield _row("xor r32,same", "31", "w", "w")
    yield _row("mov r32,imm", "B8 +r id")
    yield _row("mov r64,imm", "W B8 +r io")  # the encoder takes a shorter row where the value allows
    yield _row("movsxd r64,rm32", "W 63")
    yield _row("mov rm8,r8", "88")
    yield _row("mov rm16,r16", "66 89")
    yield _row("mov rm8,imm", "C6 /0 ib")
    yield _row("mov rm16,imm", "66 C7 /0 iw")
    yield _row("cmp rm8,imm", "80 /7 ib", "r", "w")
    yield _row("test rm8,r8", "84", "r", "w")
    yield _row("and r8,rm8", "22", "rw", "w")
    yield _row("or r8,rm8", "0A", "rw", "w")


def _binary(name: str, encoding: str, size: int = 16) -> Iterator[Row]:
    """The SSE form, which overwrites its first source, and the AVX forms. A packed one has 256 bits too."""
    imm = ",imm" * encoding.endswith(" ib")
    yield _row(f"{name} x,xm{imm}", encoding, "rw", size=size)
    yield _row(f"v{name} x,x,xm{imm}", f"VEX {encoding}", size=size)
    if size == 16:
        yield _row(f"v{name} y,y,ym{imm}", f"VEX L {encoding}", size=32)


def _unary(name: str, encoding: str, size: int = 16, wide: str = "y,ym") -> Iterator[Row]:
    imm = ",imm" * encoding.endswith(" ib")
    yield from _both(f"{name} x,xm{imm}", encoding, size=size)
    yield _row(f"v{name} {wide}{imm}", f"VEX L {encoding}", size=2 * size)


def _both(name: str, encoding: str, first: str = "w", flags: str = "", size: int = 0) -> Iterator[Row]:
    """An SSE form, and the AVX form with the same operands."""
    yield _row(name, encoding, first, flags, size)
    yield _row(f"v{name}", f"VEX {encoding}", first, flags, size)


def _scalar_unary(name: str, source: str, encoding: str, size: int = 0) -> Iterator[Row]:
    """The other lanes stay as they were, or with VEX come from the middle operand."""
    yield _row(f"{name} x,{source}", encoding, size=size)
    yield _row(f"v{name} x,x,{source}", f"VEX {encoding}", size=size)
    yield _row(f"v{name} x,same,{source}", f"VEX {encoding}", size=size)


def _float_rows(t: str, size: int, scalar: str, packed: str) -> Iterator[Row]:
    """The rows for singles or doubles, as `t` says. `scalar` and `packed` are the prefixes that select those."""
    is_double = t == "d"
    for name, opcode in (("add", "58"), ("mul", "59"), ("sub", "5C"), ("min", "5D"), ("div", "5E"), ("max", "5F")):
        yield from _binary(f"{name}s{t}", f"{scalar} 0F {opcode}", size)
        yield from _binary(f"{name}p{t}", f"{packed} 0F {opcode}")
    for name, opcode in (("and", "54"), ("andn", "55"), ("or", "56"), ("xor", "57")):
        yield from _binary(f"{name}p{t}", f"{packed} 0F {opcode}")
    yield from _binary(f"cmps{t}", f"{scalar} 0F C2 ib", size)
    yield from _binary(f"cmpp{t}", f"{packed} 0F C2 ib")
    yield from _binary(f"unpcklp{t}", f"{packed} 0F 14")
    yield from _binary(f"unpckhp{t}", f"{packed} 0F 15")
    yield from _binary(f"shufp{t}", f"{packed} 0F C6 ib")
    yield from _scalar_unary(f"sqrts{t}", "xm", f"{scalar} 0F 51", size)
    yield from _unary(f"sqrtp{t}", f"{packed} 0F 51")
    yield from _scalar_unary(f"rounds{t}", "xm,imm", f"66 0F3A {0x0A + is_double:02X} ib", size)  # SSE4.1
    yield from _unary(f"roundp{t}", f"66 0F3A {0x08 + is_double:02X} ib")  # SSE4.1
    yield from _scalar_unary(f"cvts{t}2s{'s' if is_double else 'd'}", "xm", f"{scalar} 0F 5A", size)
    for n, w in ((32, ""), (64, "W")):
        yield from _scalar_unary(f"cvtsi2s{t}", f"rm{n}", f"{scalar} {w} 0F 2A")
        yield from _both(f"cvtts{t}2si r{n},xm", f"{scalar} {w} 0F 2C", size=size)
    yield from _both(f"ucomis{t} x,xm", f"{packed} 0F 2E", "r", "w", size)
    yield from _both(f"movs{t} x,m", f"{scalar} 0F 10", size=size)
    yield from _both(f"movs{t} m,x", f"{scalar} 0F 11", size=size)
    yield from _both(f"movmskp{t} r32,x", f"{packed} 0F 50")
    yield _row(f"vmovmskp{t} r32,y", f"VEX L {packed} 0F 50")
    yield _row(f"vblendvp{t} x,x,xm,x", f"VEX 66 0F3A {0x4A + is_double:02X}", size=16)
    yield _row(f"vblendvp{t} y,y,ym,y", f"VEX L 66 0F3A {0x4A + is_double:02X}", size=32)
    for v, length, whole in (("x", "", 16), ("y", "L", 32)):  # the middle operand is the mask
        yield _row(f"vmaskmovp{t} {v},{v},m", f"VEX {length} 66 0F38 {0x2C + is_double:02X}", size=whole)
        yield _row(f"vmaskmovp{t} m,{v},{v}", f"VEX {length} 66 0F38 {0x2E + is_double:02X}", size=whole)
    yield _row(f"vbroadcasts{t} y,xm", f"VEX L 66 0F38 {0x18 + is_double:02X}", size=size)


# Those in the map 0F are SSE2's. Without VEX, those in 0F38 need SSE4.2.
_PACKED_INTEGER = {
    "paddb": "0F FC", "paddw": "0F FD", "paddd": "0F FE", "paddq": "0F D4",
    "psubb": "0F F8", "psubw": "0F F9", "psubd": "0F FA", "psubq": "0F FB",
    "pmullw": "0F D5", "pmulld": "0F38 40", "pmuludq": "0F F4", "pmuldq": "0F38 28",
    "pand": "0F DB", "pandn": "0F DF", "por": "0F EB", "pxor": "0F EF",
    "pcmpeqb": "0F 74", "pcmpeqw": "0F 75", "pcmpeqd": "0F 76", "pcmpeqq": "0F38 29",
    "pcmpgtb": "0F 64", "pcmpgtw": "0F 65", "pcmpgtd": "0F 66", "pcmpgtq": "0F38 37",
    "pminsd": "0F38 39", "pminud": "0F38 3B", "pmaxsd": "0F38 3D", "pmaxud": "0F38 3F",
    "punpcklbw": "0F 60", "punpcklwd": "0F 61", "punpckldq": "0F 62", "punpcklqdq": "0F 6C",
    "punpckhdq": "0F 6A", "punpckhqdq": "0F 6D",
    "packsswb": "0F 63", "packssdw": "0F 6B", "packuswb": "0F 67", "packusdw": "0F38 2B", "pshufb": "0F38 00",
}  # fmt: skip
# The opcode and digit of a shift by an immediate, and the opcode of one by the low 64 bits of a vector.
_PACKED_SHIFTS = {
    "psllw": ("71 /6", "F1"), "pslld": ("72 /6", "F2"), "psllq": ("73 /6", "F3"),
    "psrlw": ("71 /2", "D1"), "psrld": ("72 /2", "D2"), "psrlq": ("73 /2", "D3"),
    "psraw": ("71 /4", "E1"), "psrad": ("72 /4", "E2"),
}  # fmt: skip
_SHIFTS_BY_LANE = {
    "vpsllvd": "0F38 47", "vpsllvq": "W 0F38 47", "vpsrlvd": "0F38 45", "vpsrlvq": "W 0F38 45", "vpsravd": "0F38 46",
}  # fmt: skip


def _packed_integer_rows() -> Iterator[Row]:
    for name, opcode in _PACKED_INTEGER.items():
        yield from _binary(name, f"66 {opcode}")
    for name, (by_immediate, by_vector) in _PACKED_SHIFTS.items():
        yield _row(f"{name} x,imm", f"66 0F {by_immediate} ib", "rw")
        yield _row(f"{name} x,xm", f"66 0F {by_vector}", "rw", size=16)
        for v, length in (("x", ""), ("y", "L")):
            yield _row(f"v{name} {v},{v},imm", f"VEX {length} 66 0F {by_immediate} ib")
            yield _row(f"v{name} {v},{v},xm", f"VEX {length} 66 0F {by_vector}", size=16)
    for v, length, size in (("x", "", 16), ("y", "L", 32)):
        for name, opcode in _SHIFTS_BY_LANE.items():
            yield _row(f"{name} {v},{v},{v}m", f"VEX {length} 66 {opcode}", size=size)
        for lane, opcode, lane_size in (("b", "78", 1), ("w", "79", 2), ("d", "58", 4), ("q", "59", 8)):
            yield _row(f"vpbroadcast{lane} {v},xm", f"VEX {length} 66 0F38 {opcode}", size=lane_size)
        yield _row(f"vpblendvb {v},{v},{v}m,{v}", f"VEX {length} 66 0F3A 4C", size=size)
        yield _row(f"vpcmpeqd {v},same,same", f"VEX {length} 66 0F 76")
    for index, (lanes, size) in enumerate((("bw", 8), ("bd", 4), ("bq", 2), ("wd", 8), ("wq", 4), ("dq", 8))):
        yield from _unary(f"pmovsx{lanes}", f"66 0F38 {0x20 + index:02X}", size, "y,xm")  # SSE4.1
        yield from _unary(f"pmovzx{lanes}", f"66 0F38 {0x30 + index:02X}", size, "y,xm")  # SSE4.1
    yield _row("pcmpeqd x,same", "66 0F 76")


def _other_vector_rows() -> Iterator[Row]:
    for name, load, store in (
        ("movups", "0F 10", "0F 11"),
        ("movaps", "0F 28", "0F 29"),
        ("movdqu", "F3 0F 6F", "F3 0F 7F"),
    ):
        yield from _unary(name, load)
        yield from _both(f"{name} m,x", store, size=16)
        yield _row(f"v{name} m,y", f"VEX L {store}", size=32)
    for name, n, w in (("d", 32, ""), ("q", 64, "W")):
        yield from _both(f"mov{name} x,rm{n}", f"66 {w} 0F 6E")
        yield from _both(f"mov{name} rm{n},x", f"66 {w} 0F 7E")
        yield _row(f"vpextr{name} rm{n},x,imm", f"VEX 66 {w} 0F3A 16 ib")
        yield _row(f"vpinsr{name} x,x,rm{n},imm", f"VEX 66 {w} 0F3A 22 ib")
    yield from _unary("cvtps2pd", "0F 5A", 8, "y,xm")
    yield from _unary("cvtpd2ps", "66 0F 5A", 16, "x,ym")
    yield from _unary("cvtdq2pd", "F3 0F E6", 8, "y,xm")
    yield from _unary("cvttpd2dq", "66 0F E6", 16, "x,ym")
    yield from _unary("cvtdq2ps", "0F 5B")
    yield from _unary("cvttps2dq", "F3 0F 5B")
    yield from _unary("pshufd", "66 0F 70 ib")
    yield from _both("movhps m,x", "0F 17", size=8)
    yield _row("movhps x,m", "0F 16", "rw", size=8)
    yield _row("vmovhps x,x,m", "VEX 0F 16", size=8)
    yield _row("vinsertps x,x,xm,imm", "VEX 66 0F3A 21 ib", size=4)
    yield _row("vbroadcastss x,xm", "VEX 66 0F38 18", size=4)
    yield _row("vmovddup x,xm", "VEX F2 0F 12", size=8)
    yield _row("vinsertf128 y,y,xm,imm", "VEX L 66 0F3A 18 ib", size=16)
    yield _row("vinserti128 y,y,xm,imm", "VEX L 66 0F3A 38 ib", size=16)
    yield _row("vextractf128 xm,y,imm", "VEX L 66 0F3A 19 ib", size=16)
    yield _row("vextracti128 xm,y,imm", "VEX L 66 0F3A 39 ib", size=16)
    yield _row("vperm2f128 y,y,ym,imm", "VEX L 66 0F3A 06 ib", size=32)
    yield _row("vpermq y,ym,imm", "VEX L 66 W 0F3A 00 ib", size=32)
    yield _row("vpermd y,y,ym", "VEX L 66 0F38 36", size=32)
    yield _row("xorps x,same", "0F 57")
    yield _row("vxorps x,same,same", "VEX 0F 57")
    yield _row("vzeroupper", "VEX 0F 77")


ROWS = {
    row.name: row
    for row in (
        *_integer_rows(32, ""),
        *_integer_rows(64, "W"),
        *_other_general_rows(),
        *_float_rows("s", 4, "F3", ""),
        *_float_rows("d", 8, "F2", "66"),
        *_packed_integer_rows(),
        *_other_vector_rows(),
    )
}
