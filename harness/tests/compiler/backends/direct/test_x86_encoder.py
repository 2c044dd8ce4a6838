"""Every row, at the edges of each field and on random operands, against GNU as and Capstone."""

import random
import re

import capstone
import pytest
from capstone import x86
from samebits.compiler.backends.direct.assembly import (
    Align,
    Data,
    EncodingError,
    Instruction,
    Label,
    Mem,
    assemble,
    listing,
)
from samebits.compiler.backends.direct.x86.encoder import ENCODER
from samebits.compiler.backends.direct.x86.rows import CONDITIONS, RAX, ROWS, RSP, XMM0

DISPLACEMENTS = (0, 1, -1, 127, 128, -128, -129, 2**31 - 1, -(2**31))
INDICES = [register for register in range(16) if register != RSP]
POWERS = [sign * 2**bits + step for bits in (7, 8, 15, 16, 31, 32, 63, 64) for sign in (1, -1) for step in (-1, 0)]
BRANCHES = [row for row in ROWS.values() if "label" in row.name]
DECODER = capstone.Cs(capstone.CS_ARCH_X86, capstone.CS_MODE_64)
DECODER.detail = True


def immediates(row):
    bits = {"ib": 8, "iw": 16, "id": 32, "io": 64}[row.encoding[-2:]]
    low, high = -(2 ** (bits - 1)), 2 ** (31 if bits == 32 and "W" in row.encoding else bits)
    return range(low if re.match("mov|cmp rm8|.*id$", f"{row.name} {row.encoding}") else 0, high)


def address(rng, base):
    index = rng.choice(INDICES) if base is None or rng.random() < 0.5 else None
    disp = rng.choice([0, rng.choice(DISPLACEMENTS), rng.randrange(-(2**31), 2**31)])
    return Mem(base, disp, index, 1 if index is None else rng.choice([1, 2, 4, 8]))


def choices(rng, row, kind):
    if kind == "imm":
        allowed = immediates(row)
        edges = [each for each in (0, 1, -1, 2, *POWERS) if each in allowed]
        return [*edges, rng.randrange(allowed.start, allowed.stop)]
    registers = {"r": range(16), "m": ()}.get(kind[0], range(XMM0, XMM0 + 16))
    return [*registers, *(address(rng, base) for base in (None, 0, 4, 5, 7, 8, 12, 13, 15) if "m" in kind)]


def samples(row):
    """Instructions among which each operand takes each of its choices."""
    rng = random.Random(row.name)
    columns = [choices(rng, row, slot.kind) for slot in row.operands]
    count = max(map(len, columns), default=1)
    columns = [rng.sample([*each, *rng.choices(each, k=count - len(each))], count) for each in columns]
    return [Instruction(row.name, tuple(column[index] for column in columns)) for index in range(count)]


EVERY_ADDRESS = [
    Instruction("mov r64,rm64", (9, Mem(base, disp, index, 1 if index is None else 1 << (index + disp) % 4)))
    for base in (None, *range(16))
    for index in (None, *INDICES)
    for disp in DISPLACEMENTS
    if (base, index) != (None, None)
]
SAMPLES = [each for row in ROWS.values() if row not in BRANCHES for each in samples(row)]


def equivalent(instruction):
    """Why the assembler may choose other bytes for this instruction; or None."""
    name, operands = instruction
    if re.match(r"(add|or|and|sub|xor|cmp|test) rm\d+,imm", name) and operands[0] == RAX:
        return "rax has an opcode of its own"
    if re.match(r"(rol|ror|shl|shr|sar) rm\d+,imm", name) and operands[1] == 1:
        return "a shift by 1 has an opcode of its own"
    if re.match(r"mov rm(8|16|32),imm", name) and isinstance(operands[0], int):
        return "the register can be added to the opcode"
    if name == "mov r64,imm" and 0 <= operands[1] < 2**32:
        return "to write 32 bits clears the rest"
    if re.match("v?movq", name) and any(isinstance(each, Mem) for each in operands):
        return "64 bits of memory have an opcode of their own"
    return None


def test_the_assembler_gives_the_same_bytes_or_a_listed_equivalent(gnu_as):
    instructions = [*SAMPLES, *EVERY_ADDRESS]
    # Either of two registers can be ModRM's `rm`, by one opcode or another. `{load}` asks for it to be the source.
    hints = ["{load}" * bool(re.search(r" (r\d+,rm\d+|[xy],[xy]m)$", each.row)) for each in instructions]
    lines = [f"{hint} {ENCODER.spell(each)}\n.balign 16, 0" for hint, each in zip(hints, instructions, strict=True)]
    theirs = gnu_as("x86_64", "\n".join([*ENCODER.directives, *lines, ""]))
    wrong, reasons = [], set()
    for index, instruction in enumerate(instructions):
        ours, expected = ENCODER.encode(instruction), theirs[16 * index : 16 * index + 16]
        if ours.ljust(16, b"\0") != expected:
            reasons.add(equivalent(instruction))
            readings = {next(DECODER.disasm_lite(code, 0))[2:] for code in (ours, expected)}
            if instruction.row == "mov r64,imm":
                readings = {(name[:3], re.sub(r"^e|^r|d(?=,)", "", operands)) for name, operands in readings}
            if not equivalent(instruction) or len(readings) > 1:
                wrong.append((ENCODER.spell(instruction), ours.hex(), expected.hex()))
    assert wrong[:20] == []
    assert len(reasons) == 5


def number(decoded, register):
    """Our number for one of Capstone's registers."""
    if not (name := decoded.reg_name(register)):
        return None
    if match := re.match(r"(r|[xy]mm)(\d+)", name):
        return int(match[2]) + XMM0 * (match[1] != "r")
    stems = ("a[xl]", "c[xl]", "d[xl]", "b[xl]", "spl?", "bpl?", "sil?", "dil?")
    return next((index for index, stem in enumerate(stems) if re.fullmatch(f"[er]?{stem}", name)), name)


def read_back(decoded, operand):
    if operand.type == x86.X86_OP_REG:
        return number(decoded, operand.reg)
    if operand.type == x86.X86_OP_IMM:
        return operand.imm
    mem = operand.mem
    return Mem(number(decoded, mem.base), mem.disp, number(decoded, mem.index), mem.scale)


def decode(instruction):
    code = ENCODER.encode(instruction)
    (decoded,) = DECODER.disasm(code, 0)
    assert decoded.size == len(code)
    return decoded


def test_capstone_reads_the_same_instruction_back():
    predicates = "(eq|lt|le|unord|neq|nlt|nle|ord|nge|ngt|false|ge|gt|true)(_[a-z]+)?"
    for instruction in [*SAMPLES, *EVERY_ADDRESS[::7]]:
        decoded, row = decode(instruction), ROWS[instruction.row]
        mnemonic, _, kinds = row.name.partition(" ")
        given = iter(instruction.operands)
        kinds = [kind for kind in kinds.split(",") if kind]
        wanted = [1 if kind == "cl" else instruction.operands[0] if kind == "same" else next(given) for kind in kinds]
        found = [read_back(decoded, operand) for operand in decoded.operands]
        if re.fullmatch(f"v?cmp{predicates}[sp][sd]", decoded.mnemonic):  # the immediate is in the mnemonic
            found.append(decoded.bytes[-1])
        assert re.sub(f"(?<=cmp){predicates}(?=[sp][sd]$)|(?<=mov)abs", "", decoded.mnemonic) == mnemonic, instruction
        if "imm" in kinds:
            modulus = 2 ** (8 * decoded.operands[0].size if re.match(r"\w+ r", row.name) else 8)
            if row.name == "mov r64,imm":  # writing 32 bits clears the rest
                found[-1], modulus = found[-1] % modulus, 2**64
            found[-1], wanted[-1] = found[-1] % modulus, wanted[-1] % modulus
        assert found == wanted, instruction


def test_rows_name_the_registers_that_capstone_says_they_write():
    for row in ROWS.values():
        if row in BRANCHES:
            continue
        operands = [
            2 if slot.kind == "imm" else Mem(15) if slot.kind == "m" else 8 + index + XMM0 * (slot.kind[0] != "r")
            for index, slot in enumerate(row.operands)
        ]
        decoded = decode(Instruction(row.name, tuple(operands)))
        written = {number(decoded, each) for each in decoded.regs_access()[1]} - {RSP, "rip"}
        ours = {each for each, slot in zip(operands, row.operands, strict=True) if "w" in slot.access} - {Mem(15)}
        ours |= {*row.writes, *["rflags"] * ("w" in row.flags)}
        # Capstone has these write rax, which they only read; and `vzeroupper` keeps the low half of each register.
        if row.name not in ("cdq", "cqo", "vzeroupper"):
            assert ours == written, row.name


def test_rows_give_the_size_of_their_memory(gnu_as):
    """The assembler refuses a wrong size, so the first test holds it only if the text has it."""
    assert ENCODER.spell(Instruction("vcvtps2pd y,xm", (XMM0, Mem(RAX)))) == "vcvtps2pd ymm0, xmmword ptr [rax]"
    with pytest.raises(AssertionError, match="mismatch"):
        gnu_as("x86_64", ".intel_syntax noprefix\nvcvtps2pd ymm0, qword ptr [rax]\n")


@pytest.mark.parametrize("gap", [0, 125, 126, 127, 128, 1000])
def test_branches_are_as_short_as_the_assemblers(gnu_as, gap):
    items = []
    for row in ("jmp", "call", *(f"j{condition}" for condition in CONDITIONS)):
        filler, ahead, behind = Data(b"\x90" * gap), f"{row}_a", f"{row}_b"
        items += [Instruction(f"{row} label", (ahead,)), filler, Label(ahead)]
        items += [Label(behind), filler, Instruction(f"{row} label", (behind,))]
    code = assemble(items, ENCODER)
    assert code.content == gnu_as("x86_64", listing(items, ENCODER))
    for _, _, mnemonic, target in DECODER.disasm_lite(code.content, 0):
        assert mnemonic == "nop" or int(target, 16) in (code.labels[f"{mnemonic}_{side}"] for side in "ab")


def test_lengthening_one_branch_lengthens_those_that_jump_over_it(gnu_as):
    items = [Instruction("je label", ("one",)), Instruction("jne label", ("two",)), Data(b"\x90" * 124), Label("one")]
    items += [Data(b"\x90" * 4), Label("two")]
    assert assemble(items, ENCODER).labels == {"one": 136, "two": 140}
    assert assemble(items, ENCODER).content == gnu_as("x86_64", listing(items, ENCODER))


def test_a_label_in_an_address_is_counted_from_after_the_immediate(gnu_as):
    items = [Label("before"), Data(bytes(8))]
    for row in ROWS.values():
        for instruction in samples(row) if row not in BRANCHES else ():
            if any(isinstance(each, Mem) for each in instruction.operands):
                place = Mem(disp=len(items) % 3 - 1, label=("before", "after")[len(items) % 2])
                operands = tuple(place if isinstance(each, Mem) else each for each in instruction.operands)
                items += [] if equivalent(Instruction(row.name, operands)) else [Instruction(row.name, operands)]
                break
    items += [Label("after"), Data(bytes(8))]
    assert assemble(items, ENCODER).content == gnu_as("x86_64", listing(items, ENCODER))


@pytest.mark.parametrize("before", range(33))
def test_padding_does_nothing_and_ends_at_the_boundary(before):
    code = assemble([Data(b"\x90" * before), Align(32), Label("aligned")], ENCODER)
    decoded = list(DECODER.disasm_lite(code.content, 0))
    assert code.labels["aligned"] == sum(each[1] for each in decoded) == (32 if before else 0)
    assert {each[2] for each in decoded} <= {"nop"}


@pytest.mark.parametrize(
    ("row", "operands"),
    [
        ("imul r64,r64,r64", (0, 1, 2)),
        ("imul r64,rm64", (0, 1, 2)),
        ("add r64,rm64", (0,)),
        ("add r64,rm64", (0, XMM0)),
        ("add r64,rm64", (Mem(0), 1)),
        ("add r64,rm64", (0, "somewhere")),
        ("addsd x,xm", (XMM0, 0)),
        ("movsd x,m", (XMM0, XMM0)),
        ("add rm64,imm", (0, 2**31)),
        ("add rm32,imm", (0, 2**32)),
        ("add rm32,imm", (0, -(2**31) - 1)),
        ("add rm32,imm", (0, Mem(0))),
        ("shl rm32,imm", (0, 256)),
        ("mov r64,imm", (0, 2**64)),
        ("lea r64,m", (0, Mem(0, 2**31))),
        ("lea r64,m", (0, Mem(0, 0, RSP))),
        ("lea r64,m", (0, Mem(0, 0, 1, 3))),
        ("lea r64,m", (0, Mem(XMM0))),
        ("lea r64,m", (0, Mem())),
        ("lea r64,m", (0, Mem(0, label="here"))),
        ("jmp label", (0,)),
        ("jmp label", ("nowhere",)),
    ],
)
def test_what_the_machine_lacks_is_refused(row, operands):
    with pytest.raises(EncodingError):
        assemble([Label("here"), Instruction(row, operands)], ENCODER)


def test_a_label_is_defined_once():
    with pytest.raises(EncodingError, match="twice"):
        assemble([Label("here"), Label("here")], ENCODER)
