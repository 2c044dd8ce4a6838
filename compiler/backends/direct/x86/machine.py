"""x86-64 as a `Machine`: frames, moves and jumps, and the test for AVX2.

A frame, from the top down: the caller's arguments, the return address, the saved registers, local arrays, spilled
values, and the arguments of its own calls. The stack pointer does not move between the prologue and the epilogue.
"""

from collections.abc import Sequence
from functools import cache, partial

from ....ir.nodes import Function, walk
from ....ir.operations import NATIVE, OPTIONAL
from ....ir.types import I64, U64
from ..assembly import Instruction, Item, Label, Mem
from ..control import select_function
from ..machine import Constants, Frame, Machine
from ..mir import Allocation, Procedure
from ..vectors import vectorized
from .encoder import ENCODER, register_name
from .packed import packed_rows
from .rows import RAX, RBX, RCX, RSP, XMM0
from .scalars import SCALARS
from .selector import HAS_VECTORS, REGISTERS, X86Selector, negate
from .truncation import convert_before_testing

_PAGE = 4096
SELECTION = SCALARS | packed_rows(32)
_OPS_A_CONVERSION = 32  # the loop of `out[i] = int(a[i])` has 26


@cache
def x86_machine(has_avx2: bool) -> Machine:
    """Scalar code is always SSE2. With `has_avx2`, vector functions use AVX2, and run only on a CPU with it."""
    vector_bytes = 32 if has_avx2 else 16
    return Machine(
        name="amd64",
        encoder=ENCODER,
        registers=REGISTERS,
        register_name=register_name,
        stack_pointer=RSP,
        operations=frozenset({*OPTIONAL, *NATIVE}),
        select=partial(_select, vector_bytes),
        can_vectorize=partial(_can_vectorize, vector_bytes),
        vector_test=(HAS_VECTORS, _AVX2_TEST if has_avx2 else _NO_TEST),
        frame=_frame,
        move=partial(_move, has_avx2),
        jump=lambda label: Instruction("jmp label", (label,)),
        branch=lambda condition, label: Instruction(f"j{condition} label", (label,)),
        negate=negate,
    )


def _can_vectorize(vector_bytes: int, function: Function) -> bool:
    """A float becomes a 64-bit integer in one scalar instruction, or a dozen on vectors. Other work must repay it."""
    ops = list(walk(function.body))
    conversions = [op for op in ops if op.name == "convert" and op.args[0].type.is_float]
    if len(ops) < _OPS_A_CONVERSION * sum(op.results[0].type in (I64, U64) for op in conversions):
        return False
    return vectorized(function, vector_bytes, packed_rows(vector_bytes)) is not None


def _select(vector_bytes: int, function: Function, constants: Constants) -> Procedure:
    if function.vector and (wide := vectorized(function, vector_bytes, packed_rows(vector_bytes))):
        table = SELECTION if vector_bytes == 32 else SELECTION | packed_rows(vector_bytes)
        return select_function(wide, X86Selector(wide, constants, table, vector_bytes))
    function = convert_before_testing(function)
    return select_function(function, X86Selector(function, constants, SELECTION))


def _frame(allocation: Allocation) -> Frame:
    procedure, saved = allocation.procedure, allocation.saved
    spill = procedure.outgoing_bytes + -procedure.outgoing_bytes % 16
    local = spill + allocation.spill_bytes
    size, above = local + procedure.local_bytes, 8 * len(saved) + 8
    if size or procedure.has_calls:
        size += -(size + above) % 16
    prologue = [Instruction("push r64", (each,)) for each in saved]
    epilogue = [Instruction("pop r64", (each,)) for each in reversed(saved)]
    if size:
        # A large frame touches each page in turn, so that it cannot step over the guard page at the stack's end.
        pages, rest = divmod(size, _PAGE)
        prologue += [Instruction("sub rm64,imm", (RSP, _PAGE)), Instruction("test rm32,r32", (Mem(RSP), RAX))] * pages
        prologue.append(Instruction("sub rm64,imm", (RSP, rest)))
        epilogue.insert(0, Instruction("add rm64,imm", (RSP, size)))
    starts = {"outgoing": 0, "spill": spill, "local": local, "incoming": size + above}
    return Frame(prologue, [*epilogue, Instruction("ret")], starts)


def _move(has_avx2: bool, to: int | Mem, source: int | Mem, size: int) -> Sequence[Instruction]:
    is_store = isinstance(to, Mem)
    register = source if is_store else to
    if isinstance(register, int) and register < XMM0:
        row = "mov rm64,r64" if is_store else "mov r64,rm64"
    elif size == 8:
        row = "movsd m,x" if is_store else "movsd x,m" if isinstance(source, Mem) else "movaps x,xm"
    else:
        kind = "y" if size == 32 else "x"
        row = f"{'v' * has_avx2}movups {f'm,{kind}' if is_store else f'{kind},{kind}m'}"
    return (Instruction(row, (to, source)),)


def _code(*lines: tuple) -> list[Item]:
    return [Instruction(row, tuple(operands)) for row, *operands in lines]


_NO_TEST = _code(("mov rm32,imm", Mem(label=HAS_VECTORS), 1), ("ret",))
# The CPU must have AVX and AVX2, and the system must save the upper halves of the registers.
_AVX2_TEST = [
    *_code(
        ("push r64", RBX),
        ("mov r32,imm", RAX, 1),
        ("cpuid",),
        ("not rm32", RCX),
        ("test rm32,imm", RCX, 1 << 27 | 1 << 28),  # OSXSAVE and AVX
        ("jne label", ".Lavx2.end"),
        ("xor r32,same", RCX),
        ("xgetbv",),
        ("not rm32", RAX),
        ("test rm32,imm", RAX, 0b110),
        ("jne label", ".Lavx2.end"),
        ("mov r32,imm", RAX, 7),
        ("cpuid",),
        ("test rm32,imm", RBX, 1 << 5),
        ("setne rm8", Mem(label=HAS_VECTORS)),
    ),
    Label(".Lavx2.end"),
    *_code(("pop r64", RBX), ("ret",)),
]
