"""The selector for AArch64, and the kinds of operand that its instructions take."""

from functools import cache, partial
from typing import Any

from ....ir.nodes import Function
from ....ir.types import Const, Operand, Type
from ..assembly import Mem, Slot
from ..machine import Constants
from ..mir import GENERAL, VECTOR, Registers, Stack, Virtual
from ..selection import Kind, Rows, Selector, signed
from ..vectors import Lanes, is_vector_copy
from .immediates import addend_field, float_field, mask_field
from .rows import GENERAL_KINDS, ROWS, V0, X16, negate

VECTOR_BYTES = 16

_X, _V = tuple(range(31)), tuple(range(V0, V0 + 32))
REGISTERS = Registers(
    # Those that carry arguments come late, and the callee-saved last. x18 and x29 are the platform's.
    allocatable=((*_X[8:16], *_X[7::-1], *_X[19:29]), (*_V[16:31], *_V[7::-1], *_V[8:16])),
    scratch=(X16, _V[31]),
    callee_saved=frozenset({*_X[19:29], *_V[8:16]}),  # of a vector register, only the low 8 bytes
    arguments=(_X[:8], _V[:8]),
    results=(_X[:16], _V[:8]),
)


def kind_of(type_: Type) -> str:
    """The kind of register that holds a value. A vector that fills half of one is worked on as if it filled it all."""
    if isinstance(type_, Lanes):
        return "2d" if type_.bits == 64 else "4s"
    if type_.is_float:
        return "d" if type_.bits == 64 else "s"
    return "x" if type_.bits == 64 else "w"


class Arm64Selector(Selector):
    registers = REGISTERS
    rows = ROWS
    negate = staticmethod(negate)
    is_copy = staticmethod(is_vector_copy)

    def __init__(self, function: Function, constants: Constants, table: Rows) -> None:
        super().__init__(function, constants)
        self.table = table

    def virtual(self, type_: Type) -> Virtual:
        return Virtual(VECTOR, VECTOR_BYTES) if isinstance(type_, Lanes) else super().virtual(type_)

    def result_of(self, slot: Slot) -> Virtual:
        if slot.kind in GENERAL_KINDS:
            return Virtual(GENERAL)
        return Virtual(VECTOR, 8 if slot.kind in ("h", "s", "d") else VECTOR_BYTES)

    def constant(self, constant: Const) -> Virtual:
        (type_, bits), kind = constant, kind_of(constant.type)
        if kind in GENERAL_KINDS:
            return self.new(f"mov {kind},imm", bits)
        if not bits:
            return (
                self.new("movi 2d,#0") if isinstance(type_, Lanes) else self.new("fmov d,x", self.new("mov x,imm", 0))
            )
        content = bits.to_bytes(type_.size, "little")
        if isinstance(type_, Lanes):
            return self.new("ldr q,m", self.data(content * (VECTOR_BYTES // type_.size)))
        if float_field(bits, type_.bits) is not None:
            return self.new(f"fmov {kind},float", bits)
        return self.new(f"ldr {kind},m", self.data(content))

    def test(self, value: Virtual) -> str:
        self.emit("cmp wsp,imm12", value, 0)
        return "ne"

    def materialize(self, condition: str) -> Virtual:
        return self.new("cset w,notcond", condition)

    def address_of(self, place: Mem | Stack) -> Virtual:
        return self.new("lea xsp,m", place)

    def callee(self, target: str | Mem | Virtual) -> tuple[str, Any]:
        return "bl label" if isinstance(target, str) else "blr m" if isinstance(target, Mem) else "blr x", target

    def has_vectors(self) -> Virtual:
        return self.new("mov w,imm", 1)

    def trap(self) -> None:
        self.emit("brk #0")

    # The kinds of operand

    def memory_at(self, pointer: Operand, size: int) -> Mem:
        """The address of `size` bytes. It may have an index or a displacement, but not both."""
        base, displacement, index, scale = self.address(pointer, range(-256, size << 12), (1, size))
        parts: Any = self.register(base), index and self.register(index)
        if index and displacement:
            parts = self.new("add x,x,x,lsl", *parts, scale.bit_length() - 1), None
        return Mem(parts[0], displacement, parts[1], scale if parts[1] else 1)

    def shifted(self, operand: Operand) -> tuple[Operand, str, int]:
        """`operand` as another, a shift and its count; or as itself, shifted by 0."""
        if (args := self.source(operand, "shr")) and type(args[1]) is Const:
            return args[0], "asr" if operand.type.signed else "lsr", args[1].bits % operand.type.bits
        unscaled, factor = self.scaled(operand)
        return unscaled, "lsl", factor.bit_length() - 1

    def factors(self, operand: Operand) -> tuple[Operand, ...]:
        """The two factors of an integer product that nothing else uses, or nothing."""
        return self.source(operand, "mul") if self.use_counts[operand] == 1 else ()


def _is_addend(_: Selector, operand: Operand) -> bool:
    return type(operand) is Const and addend_field(abs(signed(operand))) is not None


def _is_mask(_: Selector, operand: Operand) -> bool:
    return type(operand) is Const and mask_field(operand.bits, max(operand.type.bits, 32)) is not None


ADDEND = Kind(_is_addend, lambda _, constant: signed(constant))
MASK = Kind(_is_mask, lambda _, constant: constant.bits)
SHIFTED = Kind(lambda s, operand: s.shifted(operand)[2] > 0, Arm64Selector.shifted)
PRODUCT = Kind(lambda s, operand: bool(s.factors(operand)), Arm64Selector.factors)


@cache
def address_kind(size: int) -> Kind:
    return Kind(None, partial(Arm64Selector.memory_at, size=size))
