"""AArch64 as a `Machine`: frames, moves and jumps.

A frame, from the top down: the caller's arguments, the saved registers with the return address, local arrays, spilled
values, and the arguments of its own calls. The stack pointer is a multiple of 16, and does not move between the
prologue and the epilogue.
"""

from collections.abc import Sequence

from ....ir.nodes import Function
from ....ir.operations import NATIVE, OPTIONAL
from ..assembly import Instruction, Mem
from ..control import select_function
from ..machine import Constants, Frame, Machine
from ..mir import Allocation, Procedure
from ..vectors import vectorized
from .encoder import ENCODER, register_name
from .packed import PACKED
from .rows import LINK, SP, V0, ZR, negate
from .scalars import SCALARS
from .selector import REGISTERS, VECTOR_BYTES, Arm64Selector

_PAGE = 4096
SELECTION = SCALARS | PACKED


def _select(function: Function, constants: Constants) -> Procedure:
    function = (function.vector and vectorized(function, VECTOR_BYTES, PACKED)) or function
    return select_function(function, Arm64Selector(function, constants, SELECTION))


def _frame(allocation: Allocation) -> Frame:
    procedure = allocation.procedure
    saved = [*allocation.saved, *[LINK] * procedure.has_calls]
    spill = _aligned(procedure.outgoing_bytes)
    local = spill + allocation.spill_bytes
    # The stack pointer moves in two steps, so that the saved registers are within reach however large the rest is.
    top, rest = _aligned(8 * len(saved)), _aligned(local + procedure.local_bytes)
    places = [(register, Mem(SP, 8 * index)) for index, register in enumerate(saved)]
    saves = [each for register, place in places for each in _move(place, register, 8)]
    restores = [each for register, place in places for each in _move(register, place, 8)]
    # A large frame touches each page in turn, so that it cannot step over the guard page at the stack's end.
    pages, remainder = divmod(rest, _PAGE)
    touches = [*_adjust(-_PAGE), Instruction("ldr x,m", (ZR, Mem(SP)))]
    return Frame(
        prologue=[*_adjust(-top), *saves, *touches * pages, *_adjust(-remainder)],
        epilogue=[*_adjust(rest), *restores, *_adjust(top), Instruction("ret")],
        starts={"outgoing": 0, "spill": spill, "local": local, "incoming": rest + top},
    )


def _aligned(size: int) -> int:
    return size + -size % 16


def _adjust(distance: int) -> list[Instruction]:
    return [Instruction("lea xsp,m", (SP, Mem(SP, distance)))] if distance else []


def _move(to: int | Mem, source: int | Mem, size: int) -> Sequence[Instruction]:
    register, other = (source, to) if isinstance(to, Mem) else (to, source)
    assert isinstance(register, int)
    kind = "x" if register < V0 else "q" if size == VECTOR_BYTES else "d"
    if isinstance(other, Mem):
        return (Instruction(f"{'str' if other is to else 'ldr'} {kind},m", (register, other)),)
    return (Instruction("mov x,x" if kind == "x" else "mov 16b,16b", (to, source)),)


ARM64 = Machine(
    name="arm64",
    encoder=ENCODER,
    registers=REGISTERS,
    register_name=register_name,
    stack_pointer=SP,
    operations=frozenset({*OPTIONAL, *NATIVE}),
    select=_select,
    can_vectorize=lambda function: vectorized(function, VECTOR_BYTES, PACKED) is not None,
    vector_test=None,
    frame=_frame,
    move=_move,
    jump=lambda label: Instruction("b label", (label,)),
    branch=lambda condition, label: Instruction(f"b.{condition} label", (label,)),
    negate=negate,
)
