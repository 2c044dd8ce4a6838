"""The selector for x86-64, and the kinds of operand that its instructions take."""

from collections.abc import Sequence
from typing import Any

from ....ir.nodes import Function
from ....ir.types import Const, Operand, Type
from ..assembly import Mem, Slot
from ..machine import Constants
from ..mir import GENERAL, VECTOR, Registers, Stack, Virtual
from ..selection import Kind, Rows, Selector, signed
from ..vectors import Lanes, is_vector_copy
from .rows import CONDITIONS, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, ROWS, RSI, XMM0

HAS_VECTORS = "postc_has_vectors"  # the label of a variable that is set when the library is loaded

_XMM = tuple(range(XMM0, XMM0 + 16))
REGISTERS = Registers(
    # Division and shifts need rax, rdx and rcx, so those come late. The callee-saved come last, as each costs a push.
    allocatable=((RSI, RDI, R8, R9, R10, RAX, RDX, RCX, RBX, RBP, R12, R13, R14, R15), _XMM[:15]),
    scratch=(R11, _XMM[15]),
    callee_saved=frozenset({RBX, RBP, R12, R13, R14, R15}),
    arguments=((RDI, RSI, RDX, RCX, R8, R9), _XMM[:8]),
    results=((RAX, RDX, RCX, RSI, RDI, R8, R9, R10), _XMM[:8]),
)

_SIGNED_32_BITS = range(-(1 << 31), 1 << 31)
# The rows that write a vector register, by mnemonic, that register's kind, and whether they end in an immediate.
_VECTOR_ROWS = {
    (name.partition(" ")[0], row.operands[0].kind, row.operands[-1].kind == "imm"): name
    for name, row in reversed(ROWS.items())
    if row.operands and "same" not in name
}


def negate(condition: str) -> str:
    return CONDITIONS[CONDITIONS.index(condition) ^ 1]


def register_bytes(type_: Type) -> int:
    """The size of the vector register that holds a float or a vector."""
    return max(type_.size * type_.count, 16) if isinstance(type_, Lanes) else 16


class X86Selector(Selector):
    registers = REGISTERS
    rows = ROWS
    negate = staticmethod(negate)
    is_copy = staticmethod(is_vector_copy)

    def __init__(self, function: Function, constants: Constants, table: Rows, vector_bytes: int = 0) -> None:
        """`vector_bytes` is 0 for scalar code, 16 for vectors with SSE2, and 32 for vectors with AVX2."""
        super().__init__(function, constants)
        self.table, self.vector_bytes = table, vector_bytes

    def op(self, mnemonic: str, type_: Type, *sources: Any) -> Virtual:
        """Emit an SSE instruction, or its AVX form if that is what `type_` needs."""
        is_avx = self.vector_bytes == 32 and isinstance(type_, Lanes)
        kind = "y" if register_bytes(type_) == 32 else "x"
        return self.new(_VECTOR_ROWS["v" * is_avx + mnemonic, kind, type(sources[-1]) is int], *sources)

    def repeated(self, type_: Type, bits: int) -> Mem:
        """Memory that would fill a vector register with this element."""
        return self.data(bits.to_bytes(type_.size, "little") * (register_bytes(type_) // type_.size))

    def virtual(self, type_: Type) -> Virtual:
        if isinstance(type_, Lanes):
            return Virtual(VECTOR, register_bytes(type_))
        return Virtual(VECTOR if type_.is_float else GENERAL)

    def result_of(self, slot: Slot) -> Virtual:
        if slot.kind[0] == "r":
            return Virtual(GENERAL)
        return Virtual(VECTOR, 32 if slot.kind[0] == "y" else 16 if self.vector_bytes else 8)

    def constant(self, constant: Const) -> Virtual:
        type_, bits = constant
        if not (type_.is_float or isinstance(type_, Lanes)):
            return self.new("mov r64,imm", signed(constant) if type_.bits == 64 else bits)
        if bits or self.vector_bytes == 32:
            return self.op("movaps", type_, self.repeated(type_, bits))
        return self.new("xorps x,same")

    def test(self, value: Virtual) -> str:
        self.emit("test rm32,r32", value, value)
        return "ne"

    def materialize(self, condition: str) -> Virtual:
        return self.new(f"set{condition} rm8", self.new("mov r64,imm", 0), is_tied=True)

    def address_of(self, place: Mem | Stack) -> Virtual:
        return self.new("lea r64,m", place)

    def callee(self, target: str | Mem | Virtual) -> tuple[str, Any]:
        return "call label" if isinstance(target, str) else "call rm64", target

    def has_vectors(self) -> Virtual:
        return self.new("mov r32,rm32", Mem(label=HAS_VECTORS))

    def trap(self) -> None:
        self.emit("ud2")

    def leave(self, results: Sequence[Operand]) -> None:
        if self.vector_bytes == 32:
            self.emit("vzeroupper")  # or the caller's SSE instructions would be slow
        super().leave(results)

    # The kinds of operand

    def memory_at(self, pointer: Operand) -> Mem:
        base, displacement, index, scale = self.address(pointer, _SIGNED_32_BITS, (1, 2, 4, 8))
        return Mem(self.register(base), displacement, index and self.register(index), scale)

    def is_immediate(self, operand: Operand) -> bool:
        is_in_vector_register = operand.type.is_float or isinstance(operand.type, Lanes)
        return type(operand) is Const and not is_in_vector_register and signed(operand) in _SIGNED_32_BITS

    def is_memory(self, operand: Operand) -> bool:
        if type(operand) is Const:
            return not (self.is_immediate(operand) or self.is_hoisted(operand))
        # An SSE instruction would fault on an unaligned vector.
        if not self.is_sole_use_of_load(operand) or (self.vector_bytes == 16 and isinstance(operand.type, Lanes)):
            return False
        return self.made[operand].attr.size == operand.type.size >= 4

    def memory(self, operand: Operand) -> Mem:
        if type(operand) is Const:
            return self.repeated(*operand)
        return self.memory_at(self.made[operand].args[0])

    def register_or_memory(self, operand: Operand) -> Virtual | Mem:
        return self.memory(operand) if self.is_memory(operand) else self.register(operand)


ADDRESS = Kind(None, X86Selector.memory_at)
IMMEDIATE = Kind(X86Selector.is_immediate, lambda _, constant: signed(constant))
MEMORY = Kind(X86Selector.is_memory, X86Selector.memory)  # a load, or a constant that is no immediate
EITHER = Kind(None, X86Selector.register_or_memory)
