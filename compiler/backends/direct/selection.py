"""Instruction selection, as far as it is the same for every machine.

A machine's table has a row for each opcode and type. A row is a list of rules, and the first whose kinds fit the
operands is taken. A kind can be more than a register: an immediate, a load, an address with an index, a product or a
comparison. Then the instruction does the work of the operation that made the operand, which is said to be folded.

The walk is backward, so every use of a value is seen before its definition. A value gets a virtual register when an
instruction asks for one, and an operation whose result has none by then has been folded everywhere, and is skipped.
The same order tells which use is the last, which matters to an instruction that overwrites its source.
"""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ...ir.nodes import VECTORS, Function, Op, Region, Table, walk_level
from ...ir.operations import COMPARISONS, OPERATIONS
from ...ir.types import I64, TRUE, Const, Operand, Type, Value
from ..native.spelling import mangle
from ..selection import Key, key_of
from . import mir
from .assembly import Mem, Slot, slot_label
from .intrinsics import AddressOf, CallC, CallPointer, Text
from .machine import Constants
from .mir import GENERAL, VECTOR, Constraint, Location, Registers, Role, Stack, Virtual


class Kind(NamedTuple):
    """A form that an operand may take in an instruction."""

    fits: Callable[[Any, Operand], bool] | None  # None: every operand can
    # Gives an operand that fits in that form. By then, as in `x + x`, another kind may have put it in a register.
    take: Callable[[Any, Any], Any]


class Rule(NamedTuple):
    """`emit(selector, *settings, *operands)` emits the instructions, and returns what the last one defines.

    For a comparison it returns the condition instead, and for a store nothing.
    """

    kinds: tuple[Kind, ...]
    emit: Callable[..., Any]
    settings: tuple[Any, ...]


_MOST_HOISTED = 8
Rows = dict[Key, tuple[Rule, ...]]
COPIES = frozenset({"convert", "opaque", "bitcast"})  # the operations that need no instruction on some types


class Address(NamedTuple):
    """`base + index * scale + displacement`."""

    base: Operand
    displacement: int = 0
    index: Operand | None = None  # pyright: ignore[reportIncompatibleMethodOverride] - no one searches an Address
    scale: int = 1


def rule(kinds: Sequence[Kind], emit: Callable[..., Any], *settings: Any) -> Rule:
    return Rule(tuple(kinds), emit, settings)


def signed(constant: Const) -> int:
    """The bits of an integer constant, read as signed."""
    sign = 1 << (max(constant.type.bits, 32) - 1)
    return (constant.bits ^ sign) - sign


def has_loop_edge(loop: Op) -> bool:
    """Whether a `loop` can repeat. One that cannot is only a place for its `break`s to meet."""
    (body,) = loop.regions
    return body.ops[-1].name == "continue" or any(op.name == "continue" for op in walk_level(body))


def is_copy(op: Op) -> bool:
    """Whether the result of `op` can share the register of its operand."""
    if op.name != "convert":
        return op.name == "opaque"
    source, result = op.args[0].type, op.results[0].type
    return not (source.is_float or result.is_float) and result.bits <= max(source.bits, 32)


class Selector(ABC):
    """Selects the instructions of one function. `control.py` drives it, and a machine fills in what is abstract."""

    registers: Registers
    table: Rows
    rows: Mapping[str, Any]  # the encoder's, whose `operands` are Slots

    def __init__(self, function: Function, constants: Constants) -> None:
        self.constants = constants
        self.virtuals: dict[Operand, Virtual] = {}
        self.made: dict[Operand, Op] = {}
        self.copies: dict[Operand, Operand] = {}
        self.homes: dict[Operand, Op | None] = {}  # the innermost loop round each value's definition
        self.use_counts: Counter[Operand] = Counter()
        self.loop: Op | None = None  # the innermost one round the operation at hand
        self.is_cold = False  # that operation seldom runs
        self.crowded: set[int] = set()  # the ids of the loops that hold a call or another loop
        self.hoisted: dict[Const, Virtual] = {}  # the constants that are to be made before `loop`
        self.loads: set[Operand] = set()  # those before that operation, with no store or control flow in between
        self.emitted: list[mir.Op] = []  # for that operation, in order
        self.local_bytes = self.outgoing_bytes = 0
        self.has_calls = False
        self._index(function.body, None)

    def _index(self, region: Region, loop: Op | None) -> None:
        made, homes, used = self.made, self.homes, []
        homes.update(dict.fromkeys(region.params, loop))
        for op in region.ops:
            used += op.args
            for result in op.results:
                made[result], homes[result] = op, loop
            for inner in op.regions:
                self._index(inner, op if op.name == "loop" and has_loop_edge(op) else loop)
            if op.name in ("call", "libm") or (op.name == "loop" and has_loop_edge(op)):
                self.crowded.add(id(loop))
            if op.name in COPIES and self.is_copy(op):
                self.copies[op.results[0]] = self.copies.get(op.args[0], op.args[0])
        self.use_counts.update(used)

    # What a machine provides

    @abstractmethod
    def constant(self, constant: Const) -> Virtual:
        """Emit instructions that put `constant` in a register, and leave the flags alone."""

    @abstractmethod
    def result_of(self, slot: Slot) -> Virtual:
        """A new register of the kind that a row's first operand has."""

    @abstractmethod
    def test(self, value: Virtual) -> str:
        """Set the flags from a bool, and return the condition on which it is true."""

    @abstractmethod
    def materialize(self, condition: str) -> Virtual:
        """Make a bool of the flags."""

    @staticmethod
    @abstractmethod
    def negate(condition: str) -> str:
        """The condition that holds on all other flags."""

    @abstractmethod
    def address_of(self, place: Mem | Stack) -> Virtual:
        """Emit the address of a label or of a local array."""

    @abstractmethod
    def callee(self, target: str | Mem | Virtual) -> tuple[str, Any]:
        """The row and the operand of a call to a label, to the address stored at a label, or to one in a register."""

    @abstractmethod
    def has_vectors(self) -> Virtual:
        """Emit the test of whether `vector` functions may be called."""

    @abstractmethod
    def trap(self) -> None: ...

    is_copy = staticmethod(is_copy)

    def virtual(self, type_: Type) -> Virtual:
        return Virtual(VECTOR if type_.is_float else GENERAL)

    # Operands

    def register(self, operand: Operand) -> Virtual:
        """The operand in a register. A constant is made afresh for each use, unless it is hoisted."""
        operand = self.copies.get(operand, operand)
        if type(operand) is Const:
            if not self.is_hoisted(operand):
                return self.constant(operand)
            return self.hoisted.setdefault(operand, self.virtual(operand.type))
        if (virtual := self.virtuals.get(operand)) is None:
            virtual = self.virtuals[operand] = self.virtual(operand.type)
        return virtual

    def is_hoisted(self, constant: Const) -> bool:
        """Whether a constant is made once, before the loop. An innermost loop does so for a few that would be loads."""
        if not self.loop or self.is_cold or id(self.loop) in self.crowded:
            return False
        has_room = constant in self.hoisted or len(self.hoisted) < _MOST_HOISTED
        return has_room and self.virtual(constant.type).bank == VECTOR

    def make_hoisted(self) -> None:
        """Emit the constants that the loop just selected expects to find."""
        for constant, virtual in self.hoisted.items():
            self._rename(self.constant(constant), virtual)
        self.hoisted = {}

    def is_last_use(self, operand: Operand) -> bool:
        operand = self.copies.get(operand, operand)
        if type(operand) is Const:
            return not self.is_hoisted(operand)
        return operand not in self.virtuals and self.homes[operand] is self.loop

    def source(self, operand: Operand, name: str) -> tuple[Operand, ...]:
        """The arguments of the operation that made `operand`, if it has this name and is worth folding; or nothing.

        It is not worth folding into a loop from outside, or if a later instruction needs its result anyway.
        """
        op = self.made.get(operand)
        is_foldable = op and op.name == name and operand not in self.virtuals and self.homes[operand] is self.loop
        return op.args if op and is_foldable else ()

    def is_sole_use_of_load(self, operand: Operand) -> bool:
        """Whether the instruction at hand may do the load that gives `operand`."""
        return operand in self.loads and self.use_counts[operand] == 1

    def comparison(self, condition: Operand) -> Op | None:
        """The comparison that made a bool, if it is in this loop. To repeat it costs no more than to test the bool."""
        op = self.made.get(condition)
        return op if op and op.name in COMPARISONS and self.homes[condition] is self.loop else None

    def flags(self, condition: Operand) -> str:
        """Emit instructions that set the flags, and return the machine's condition on which a bool is true."""
        if comparison := self.comparison(condition):
            return self.apply(comparison)
        if (negated := self.source(condition, "xor"))[1:] == (TRUE,):
            return self.negate(self.flags(negated[0]))
        return self.test(self.register(condition))

    def scaled(self, operand: Operand) -> tuple[Operand, int]:
        """`operand` as another and a power of two that multiplies it."""
        if (args := self.source(operand, "shl")) and type(args[1]) is Const:
            return args[0], 1 << args[1].bits % operand.type.bits
        if (args := self.source(operand, "mul")) and type(args[1]) is Const and args[1].bits.bit_count() == 1:
            return args[0], args[1].bits
        return operand, 1

    def address(self, pointer: Operand, displacements: range, scales: Sequence[int]) -> Address:
        """`pointer` in as many parts as fit a machine's `displacements` and its `scales` for an index."""
        displacement, index, scale = 0, None, 1
        while (op := self.made.get(pointer)) and op.name == "offset" and pointer not in self.virtuals:
            base, distance = op.args
            if type(distance) is Const and displacement + int(distance.value) in displacements:
                displacement += int(distance.value)
            elif index is None and scales and type(distance) is not Const and self.homes[pointer] is self.loop:
                index, scale = self.scaled(distance)
                index, scale = (index, scale) if scale in scales else (distance, 1)
            else:
                break
            pointer = base
        return Address(pointer, displacement, index, scale)

    def data(self, content: bytes) -> Mem:
        """Read-only memory with this content, aligned to its size if that is a power of two up to 32."""
        return Mem(label=self.constants.setdefault(content, f".Lconstant{len(self.constants)}"))

    # Instructions

    def new(self, row: str, *sources: Any, is_tied: bool = False) -> Virtual:
        """Emit an instruction that writes its first operand, and return the new register for that.

        If the instruction also reads that operand, or `is_tied` says to treat it so, the first source is its old value.
        """
        first, *slots = self.rows[row].operands
        result = self.result_of(first)
        if is_tied or first.access == "rw":
            uses, constraints = _uses(row, slots, sources[1:])
            op = mir.Op(row, (result, *sources[1:]), (result,), (sources[0], *uses), (Role.TIED, *constraints))
        else:
            op = mir.Op(row, (result, *sources), (result,), *_uses(row, slots, sources))
        self.emitted.append(op)
        return result

    def emit(self, row: str, *operands: Any) -> None:
        """Emit an instruction that writes no register."""
        self.emitted.append(mir.Op(row, operands, (), *_uses(row, self.rows[row].operands, operands)))

    def constrain(
        self,
        uses: Sequence[tuple[Virtual, Location]],
        defs: Sequence[tuple[Virtual, Location]] = (),
        clobbers: frozenset[int] = frozenset(),
    ) -> None:
        """Give the last instruction the uses and definitions that it does not name, each with its location."""
        op = self.emitted.pop()
        self.emitted.append(
            mir.Op(
                op.row,
                op.operands,
                op.defs + tuple([value for value, _ in defs]),
                op.uses + tuple([value for value, _ in uses]),
                op.use_constraints + tuple([location for _, location in uses]),
                tuple([location for _, location in defs]),
                clobbers,
                is_constrained=True,
            )
        )

    # Operations

    def apply(self, op: Op) -> Any:
        """Emit the first rule that fits `op`. A missing row or a wrong arity raises."""
        key, args = key_of(op), op.args
        orders = (args, args[::-1]) if op.name in _COMMUTATIVE else (args,)
        for kinds, emit, settings in self.table.get(key, ()):
            if len(kinds) != len(args):
                raise NotImplementedError(f"the row for {key[0]} on {key[1]} does not take {len(args)} operands")
            for order in orders:
                for index, (fits, _) in enumerate(kinds):
                    if fits and not fits(self, order[index]):
                        break
                else:
                    return emit(self, *settings, *[kind.take(self, order[index]) for index, kind in enumerate(kinds)])
        raise NotImplementedError(f"no instruction is selected for {key[0]} on {key[1]}")

    def operation(self, op: Op) -> None:
        """Emit an operation that is not control flow."""
        if op.name in ("call", "libm", "intrinsic", "alloc", "lookup"):
            result = self._without_row(op)
        else:
            result = self.apply(op)
        if type(result) is str:
            result = self.materialize(result)
        if result is not None:
            self._rename(result, self.register(op.results[0]))

    def _rename(self, made: Virtual, wanted: Virtual) -> None:
        """Have the last instruction define `wanted`, which its users already name, in place of `made`."""
        op = self.emitted.pop()
        if op.defs != (made,) or made.bank != wanted.bank:
            raise NotImplementedError(f"a rule's last instruction, {op.row}, does not define its result")
        operands = (wanted, *op.operands[1:]) if op.operands[0] is made else op.operands
        self.emitted.append(mir.Op(op.row, operands, (wanted,), *op[3:]))

    def _without_row(self, op: Op) -> Virtual | None:
        match op.name, op.attr:
            case "call", name:
                return self._call(mangle(name), op.args, op.results)
            case ("libm", name) | ("intrinsic", CallC(name)):
                return self._call(Mem(label=slot_label(name)), op.args, op.results)
            case "intrinsic", CallPointer():
                return self._call(self.register(op.args[0]), op.args[1:], op.results)
            case "intrinsic", AddressOf(label):
                return self.address_of(Mem(label=label))
            case "intrinsic", Text(content):
                return self.address_of(self.data(content))
            case "intrinsic", feature if feature == VECTORS:
                return self.has_vectors()
            case "alloc", size:
                place = Stack("local", self.local_bytes)
                self.local_bytes += size + -size % 8
                return self.address_of(place)
            case "lookup", table:
                return self._lookup(table, op)
        raise NotImplementedError(f"no instruction is selected for the intrinsic {op.attr}")

    def _lookup(self, table: Table, op: Op) -> Virtual:
        """Emit it as the load that it is, from an address whose parts can be folded."""
        start, distance, address = Value(I64), Value(I64), Value(I64)
        content = b"".join([bits.to_bytes(table.type.size, "little") for bits in table.bits])
        steps = (
            Op("mul", (op.args[0], Const(I64, table.type.size)), (distance,)),
            Op("offset", (start, distance), (address,)),
        )
        self.virtuals[start] = self.address_of(self.data(content))
        for step in steps:
            self.made[step.results[0]], self.homes[step.results[0]] = step, self.loop
        return self.apply(Op("load", (address,), op.results, table.type))

    # Calls

    def _call(self, target: str | Mem | Virtual, args: Sequence[Operand], results: Sequence[Value]) -> None:
        uses = _passed([self.register(arg) for arg in args], self.registers.arguments, "outgoing")
        self.outgoing_bytes = max(self.outgoing_bytes, 8 * sum(type(at) is Stack for _, at in uses))
        self.has_calls = True
        self.emit(*self.callee(target))
        clobbers = frozenset(sum(self.registers.allocatable, ())) - self.registers.callee_saved
        self.constrain(uses, self._returned([self.register(each) for each in results]), clobbers)

    def _returned(self, values: Sequence[Virtual]) -> list[tuple[Virtual, Location]]:
        places = _passed(values, self.registers.results, "outgoing")
        if any(type(at) is Stack for _, at in places):
            raise NotImplementedError(f"a function cannot return {len(values)} results")
        return places

    def enter(self, params: Sequence[Value]) -> None:
        self.emitted.append(mir.Op(mir.ENTRY, (), (), (), ()))
        self.constrain((), _passed([self.register(each) for each in params], self.registers.arguments, "incoming"))

    def leave(self, results: Sequence[Operand]) -> None:
        uses = self._returned([self.register(each) for each in results])
        self.emitted.append(mir.Op(mir.RETURN, (), (), (), ()))
        self.constrain(uses)


_COMMUTATIVE = frozenset(name for name, row in OPERATIONS.items() if row.commutative)

REGISTER = Kind(None, Selector.register)
LAST_USE = Kind(Selector.is_last_use, Selector.register)  # a register that the instruction may overwrite
FLAGS = Kind(None, Selector.flags)  # a bool, as a condition. The kinds after it must leave the flags alone
COMPARED = Kind(lambda s, operand: s.comparison(operand) is not None, Selector.flags)
COUNT = Kind(lambda _, operand: type(operand) is Const, lambda _, count: count.bits % count.type.bits)
AS_IS = Kind(None, lambda _, operand: operand)  # for a rule that looks at the operand itself
ZERO = Kind(lambda _, operand: type(operand) is Const and not operand.bits, AS_IS.take)


def _passed(values: Sequence[Virtual], registers: Sequence[Sequence[int]], area: Any) -> list[tuple[Virtual, Location]]:
    """Each value with its place: the next of `registers` in its bank, and when those run out, the stack."""
    unused, offsets = [iter(each) for each in registers], iter(range(0, 8 * len(values), 8))
    places: list[tuple[Virtual, Location]] = []
    for value in values:
        register = next(unused[value.bank], None)
        places.append((value, Stack(area, next(offsets)) if register is None else register))
    return places


def _uses(
    row: str, slots: Sequence[Slot], operands: Sequence[Any]
) -> tuple[tuple[Virtual, ...], tuple[Constraint, ...]]:
    """The registers that `operands` read, and the role of each. Where the row takes memory, one may stay spilled."""
    if len(slots) != len(operands):
        raise NotImplementedError(f"{row} was given {len(operands)} operands to read, and reads {len(slots)}")
    uses, roles = [], []
    for index, operand in enumerate(operands):
        if type(operand) is Virtual:
            uses.append(operand)
            roles.append(Role.ANY if 0 < slots[index].size <= operand.size else Role.REGISTER)
        elif type(operand) is Mem:
            for part in (operand.base, operand.index):
                if part is not None:
                    uses.append(part)
                    roles.append(Role.REGISTER)
    return tuple(uses), tuple(roles)
