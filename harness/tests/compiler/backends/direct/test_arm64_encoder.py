"""Every row, at the edges of each field and on random operands, against GNU as and Capstone."""

import random
import re
import struct

import capstone
import pytest
from samebits.compiler.backends.direct.arm64.encoder import ENCODER, expand
from samebits.compiler.backends.direct.arm64.immediates import mask_field
from samebits.compiler.backends.direct.arm64.rows import CONDITIONS, ROWS, SP, V0, VECTOR_KINDS, X17, ZR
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

DECODER = capstone.Cs(capstone.CS_ARCH_ARM64, capstone.CS_MODE_ARM)
WITH_LABEL = [row for row in ROWS.values() if re.search("label|page|lo12|far", row.name)]
MACROS = [row for row in ROWS.values() if row.word is None and row not in WITH_LABEL]


def all_masks(bits):
    for size in (2, 4, 8, 16, 32, 64)[: bits.bit_length() - 1]:
        for ones in range(1, size):
            for turn in range(size):
                element = ("0" * (size - ones) + "1" * ones) * 2
                yield int(element[turn : turn + size] * (bits // size), 2)


MASKS = {bits: list(all_masks(bits)) for bits in (32, 64)}


def choices(rng, row, slot):
    kind, size = slot.kind, slot.size
    bits = 64 if row.operands[0].kind in ("x", "xsp", "d", "2d") else 32
    if kind in VECTOR_KINDS:
        return range(V0, V0 + 32)
    if kind == "m":
        offsets = (0, 1, -1, size, 255, 256, -256, 4095 * size, rng.randrange(4096) * size)
        indexed = [Mem(rng.randrange(32), 0, index, scale) for index in (0, 15, 16, 30) for scale in (1, size)]
        return [*indexed, *(Mem(base, offset) for base in (0, 30, SP) for offset in offsets)]
    if kind == "float":
        numbers = [sign * n / 16 * 2.0**power for sign in (1, -1) for n in range(16, 32) for power in range(-3, 5)]
        return [int.from_bytes(struct.pack("<d" if bits == 64 else "<f", each), "little") for each in numbers]
    return {
        **dict.fromkeys("wx", (*range(31), ZR)),
        **dict.fromkeys(("wsp", "xsp"), range(32)),
        **dict.fromkeys(("lsl", "lsr", "asr", "left", "right", "vleft"), range(bits)),
        **dict.fromkeys(("cond", "notcond"), CONDITIONS),
        "vright": range(1, bits + 1),
        "imm12": (0, 1, 2047, 2048, 4095, 4096, 4095 << 12, rng.randrange(4096), rng.randrange(4096) << 12),
        "imm16": (0, 1, 0x7FFF, 0x8000, 0xFFFF, rng.randrange(1 << 16)),
        "hw": range(0, bits, 16),
        "mask": MASKS[bits] if row.name.startswith("and") else rng.sample(MASKS[bits], 40),
    }[kind]


def samples(row):
    """Instructions among which each operand takes each of its choices."""
    rng = random.Random(row.name)
    columns = [choices(rng, row, slot) for slot in row.operands]
    count = max(map(len, columns), default=1)
    columns = [rng.sample([*each, *rng.choices(each, k=count - len(each))], count) for each in columns]
    return [Instruction(row.name, tuple(column[index] for column in columns)) for index in range(count)]


SAMPLES = [each for row in ROWS.values() if row not in WITH_LABEL + MACROS for each in samples(row)]


def test_the_assembler_gives_the_same_bytes(gnu_as):
    theirs = gnu_as("aarch64", listing(SAMPLES, ENCODER))
    pairs = [(each, theirs[4 * index : 4 * index + 4]) for index, each in enumerate(SAMPLES)]
    assert [(ENCODER.spell(each), word.hex()) for each, word in pairs if ENCODER.encode(each) != word][:20] == []


def words_of(text):
    """The words of an instruction, with each number as its value, and less a shift of 0."""
    text = re.sub(r"#(\S+), lsl #12$", lambda match: f"#{int(match[1], 0) << 12}", text)
    words = re.split(r"[ ,\[\]]+", re.sub(r", lsl #0$", "", text))
    return [
        word if word[0] != "#" else float(word[1:]) if "." in word else int(word[1:], 0) % 2**64
        for word in words
        if word
    ]


# Capstone prefers another name for some operands: mostly the zero register, the stack pointer, or a count of 0.
ALIASES = {
    **dict.fromkeys(("add", "orr", "movn", "movz"), "mov"),
    "sub": "neg", "madd": "mul", "msub": "mneg", "lsl": "lsr", "sxtl": "sshll", "uxtl": "ushll",
    **{name: name.replace("r", "ur", 1) for name in ("ldr", "ldrb", "ldrh", "ldrsb", "ldrsh", "ldrsw")},
    **{name: name.replace("r", "ur", 1) for name in ("str", "strb", "strh")},
}  # fmt: skip


def test_capstone_reads_the_same_instruction_back(gnu_as):
    code = assemble(SAMPLES, ENCODER).content
    readings = [f"{mnemonic} {operands}" for _, _, mnemonic, operands in DECODER.disasm_lite(code, 0)]
    renamed = []
    for instruction, reading in zip(SAMPLES, readings, strict=True):
        ours, theirs = words_of(ENCODER.spell(instruction)), words_of(reading)
        if ours != theirs and not (ours[-1] == "uxtx" and "sp" in ours and ours[:-1] == theirs):
            assert ALIASES.get(ours[0]) == theirs[0], (ours, reading)
            renamed.append((instruction, reading))
    # The assembler says that the other name means the same. It may choose for itself how to `mov` a constant.
    renamed = [pair for pair in renamed if not re.match(r"mov \w+, #", pair[1])]
    theirs = gnu_as("aarch64", "\n".join([reading for _, reading in renamed]) + "\n")
    assert theirs == assemble([instruction for instruction, _ in renamed], ENCODER).content


def test_only_masks_are_taken_as_masks():
    rng = random.Random(0)
    for bits, masks in MASKS.items():
        known = set(masks)
        near = [mask ^ 1 << rng.randrange(bits) for mask in masks]
        for value in (0, -1, 2**bits - 1, 2**bits, *near, *(rng.getrandbits(bits) for _ in range(200))):
            assert (mask_field(value, bits) is not None) == (value in known), hex(value)


def run(code, registers):
    """Do what Capstone reads, of the few instructions that make constants and addresses. Give what is left over."""
    others = []
    for _, _, mnemonic, operands in DECODER.disasm_lite(code, 0):
        _, to, *sources = words_of(f"{mnemonic} {operands}")
        values = [registers.get(each, each) for each in sources]
        match mnemonic, values:
            case (("mov" | "orr"), [*_, value]):
                result = value
            case "movk", [part, *shift]:
                result = registers[to] & ~(0xFFFF << sum(shift[1:])) | part << sum(shift[1:])
            case "add", [a, b, *_]:
                result = a + b
            case "sub", [a, b]:
                result = a - b
            case _:
                others.append((mnemonic, to, sum(values) % 2**64))
                continue
        registers[to] = result % 2 ** (32 if to[0] == "w" else 64)
    return others


@pytest.mark.parametrize(("kind", "bits"), [("w", 32), ("x", 64)])
def test_any_constant_is_made_in_few_instructions(gnu_as, kind, bits):
    rng = random.Random(bits)
    values = [*rng.sample(MASKS[bits], 100), -1, -(2 ** (bits - 1))]
    for _ in range(500):
        values.append(sum(rng.choice([0, 0xFFFF, 1, rng.getrandbits(16)]) << at for at in range(0, bits, 16)))
    moves = [Instruction(f"mov {kind},imm", (3, value)) for value in values]
    for value, move in zip(values, moves, strict=True):
        registers, parts = {}, [value >> at & 0xFFFF for at in range(0, bits, 16)]
        assert run(ENCODER.encode(move), registers) == []
        assert registers == {f"{kind}3": value % 2**bits}
        assert len(expand(move)) <= max(1, len(parts) - max(parts.count(0), parts.count(0xFFFF)))
    assert assemble(moves, ENCODER).content == gnu_as("aarch64", listing(moves, ENCODER))


def test_any_offset_is_reached(gnu_as):
    edges = [sign * 2**bits + step for bits in (8, 12, 15, 16, 24, 31) for sign in (1, -1) for step in (-8, -1, 0, 1)]
    instructions = []
    for offset in (0, *edges):
        for row, register in (("lea xsp,m", 3), ("ldr x,m", 3), ("strb w,m", 3), ("str q,m", V0)):
            instructions.append(Instruction(row, (register, Mem(SP, offset))))
            registers = {"sp": 2**40}
            accesses = run(ENCODER.encode(instructions[-1]), registers)
            assert [each[2] for each in accesses] + [registers.pop("x3", None)][: not accesses] == [2**40 + offset]
            assert registers.keys() <= {"sp", f"x{X17}"} and registers["sp"] == 2**40
    assert assemble(instructions, ENCODER).content == gnu_as("aarch64", listing(instructions, ENCODER))


@pytest.mark.parametrize("gap", [0, 4080, 4096, 3 * 4096 + 2048, 5 * 4096])
def test_a_label_in_an_address_is_reached_by_its_page(gnu_as, gap):
    code = []
    for label in ("before", "after"):
        code += [Instruction("lea xsp,m", (7, Mem(label=label))), Instruction("blr m", (Mem(label=label),))]
        for row in ROWS.values():
            if row.name.startswith(("ldr", "str")):
                code.append(Instruction(row.name, (5 + V0 * (row.operands[0].kind not in "wx"), Mem(label=label))))
    items = [Data(bytes(16)), Label("before"), Data(bytes(gap)), *code, Data(bytes(gap + 1)), Align(16), Label("after")]
    assert assemble(items, ENCODER).content == gnu_as("aarch64", listing(items, ENCODER))


def test_branches_reach_their_labels(gnu_as):
    rows = ["b label", "bl label", *(f"b.{each} {form}" for each in CONDITIONS for form in ("label", "far"))]
    items = [Label("before"), *(Instruction(row, (label,)) for row in rows for label in ("before", "after"))]
    items.append(Label("after"))
    code = assemble(items, ENCODER)
    assert code.content == gnu_as("aarch64", listing(items, ENCODER))
    decoded = DECODER.disasm_lite(code.content, 0)
    for row, (label,) in items[1:-1]:
        address, _, mnemonic, target = next(decoded)
        if row.endswith("far"):
            assert (
                CONDITIONS.index(mnemonic[2:]) == CONDITIONS.index(row[2:4]) ^ 1 and int(target[1:], 0) == address + 8
            )
            (_, _, mnemonic, target), row = next(decoded), "b label"
        assert (f"{mnemonic} label", int(target[1:], 0)) == (row, code.labels[label])


@pytest.mark.parametrize(
    ("gap", "ahead", "behind"), [(2**20 - 8, 4, 4), (2**20 - 4, 8, 4), (2**20, 8, 4), (2**20 + 4, 8, 8)]
)
def test_a_conditional_branch_is_lengthened_only_when_it_must_be(gnu_as, gap, ahead, behind):
    branch = Instruction("b.lt label", ("there",))
    for items, size in (
        ([branch, Data(bytes(gap)), Label("there")], ahead),
        ([Label("there"), Data(bytes(gap)), branch], behind),
    ):
        code = assemble(items, ENCODER).content
        assert len(code) == gap + size
        spelled = ENCODER.spell(branch if size == 4 else Instruction("b.lt far", ("there",)))
        lines = [
            spelled if item is branch else "there:" if isinstance(item, Label) else f".skip {gap}" for item in items
        ]
        assert code == gnu_as("aarch64", "\n".join([*lines, ""]))


@pytest.mark.parametrize(
    ("row", "operands"),
    [
        ("fmadd d,d,d,d", (V0, V0, V0, V0)),
        ("madd x,x,x,x", (0, 1, 2)),
        ("add x,x,x", (0, SP, 1)),
        ("add xsp,xsp,imm12", (0, ZR, 1)),
        ("add xsp,xsp,imm12", (0, 1, 4097)),
        ("add xsp,xsp,imm12", (0, 1, -1)),
        ("add xsp,xsp,imm12", (0, 1, 1 << 24)),
        ("add x,x,x", (0, 1, V0)),
        ("fadd d,d,d", (V0, V0, 0)),
        ("add w,w,w,lsl", (0, 1, 2, 32)),
        ("and xsp,x,mask", (0, 1, 5)),
        ("movz w,imm16,hw", (0, 1, 32)),
        ("movz x,imm16,hw", (0, 1 << 16, 0)),
        ("mov w,imm", (0, 1 << 32)),
        ("mov x,imm", (0, "here")),
        ("fmov d,float", (V0, 0)),
        ("ushr 4s,4s,vright", (V0, V0, 0)),
        ("csel x,x,x,cond", (0, 1, 2, "always")),
        ("ldr x,m", (0, Mem(1, 8, 2))),
        ("ldr x,m", (0, Mem(1, 0, 2, 4))),
        ("ldr x,m", (0, Mem(1, 0, SP))),
        ("ldr x,m", (0, Mem(disp=8, label="here"))),
        ("ldr x,m", (0, 1)),
        ("ldr x,m", (0, Mem(label="odd"))),
        ("lea xsp,m", (0, Mem(1, 0, 2))),
        ("b label", ("odd",)),
        ("b label", ("nowhere",)),
    ],
)
def test_what_the_machine_lacks_is_refused(row, operands):
    with pytest.raises(EncodingError):
        assemble([Label("here"), Instruction(row, operands), Data(b"\0"), Label("odd")], ENCODER)
