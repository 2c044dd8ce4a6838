"""Spells a workgroup kernel as SPIR-V: its ids, shared memory, barriers, atomics and subgroup operations."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ....ir.exports import Export
from ....ir.nodes import Function, Op, walk
from ....ir.types import BOOL, U32, U64, Type
from ....ir.workgroups import Atomic, Line, Subgroup
from ..emitter import Emitter, Join
from ..features import (
    BUFFER_ATOMICS,
    SHARED_ATOMICS,
    STORAGE_FEATURES,
    SUBGROUP_ARITHMETIC,
    SUBGROUP_BALLOT,
    SUBGROUP_SHUFFLE,
    SUBGROUP_VOTE,
    WIDE_SUBGROUP_TYPES,
)
from ..intrinsics import INVOCATIONS, SUBGROUP_SIZE, GroupInDispatch, Intrinsic, Specialization
from ..layout import SHARED_START, ShaderLayout
from ..memory import Memory
from ..narrow import relaxed
from ..selection import constant, type_id
from ..spirv.instructions import BuiltIn, GroupOperation
from ..spirv.scopes import Scope, Semantics
from ..spirv.writer import Writer
from .shared import SharedMemory, Space, address_spaces

# In the name of an instruction, `?` stands for S on a signed type and for U on another.
_ATOMICS = {
    "add": "OpAtomicIAdd",
    "min": "OpAtomic?Min",
    "max": "OpAtomic?Max",
    "and": "OpAtomicAnd",
    "or": "OpAtomicOr",
    "xor": "OpAtomicXor",
    "exchange": "OpAtomicExchange",
    "compare_exchange": "OpAtomicCompareExchange",
}
# The instruction, its capability, and the device's feature.
_SUBGROUP_OPERATIONS = {
    "sum": ("OpGroupNonUniformIAdd", "GroupNonUniformArithmetic", SUBGROUP_ARITHMETIC),
    "product": ("OpGroupNonUniformIMul", "GroupNonUniformArithmetic", SUBGROUP_ARITHMETIC),
    "min": ("OpGroupNonUniform?Min", "GroupNonUniformArithmetic", SUBGROUP_ARITHMETIC),
    "max": ("OpGroupNonUniform?Max", "GroupNonUniformArithmetic", SUBGROUP_ARITHMETIC),
    "any": ("OpGroupNonUniformAny", "GroupNonUniformVote", SUBGROUP_VOTE),
    "all": ("OpGroupNonUniformAll", "GroupNonUniformVote", SUBGROUP_VOTE),
    "ballot": ("OpGroupNonUniformBallot", "GroupNonUniformBallot", SUBGROUP_BALLOT),
    "shuffle": ("OpGroupNonUniformShuffle", "GroupNonUniformShuffle", SUBGROUP_SHUFFLE),
}
_SCANS = {
    "": GroupOperation.Reduce,
    "inclusive": GroupOperation.InclusiveScan,
    "exclusive": GroupOperation.ExclusiveScan,
}
_ORDERING = Semantics.AcquireRelease | Semantics.UniformMemory | Semantics.WorkgroupMemory
_WIDE_ATOMICS = {Space.DEVICE: BUFFER_ATOMICS, Space.SHARED: SHARED_ATOMICS}


class GroupMemory(Memory):
    """The buffer, for invocations that come in a grid of three dimensions and may read what others have stored."""

    def __init__(
        self, writer: Writer, export: Export, functions: Iterable[Function], features: Collection[str]
    ) -> None:
        ops = [op for function in functions for op in walk(function.body)]
        if any(op.attr is Intrinsic.ADDRESS for op in ops):
            # A narrow atomic swaps a whole word, so a plain access to its neighbour would race with it.
            features = frozenset(features).difference(STORAGE_FEATURES.values())
        super().__init__(writer, export, functions, features)
        self.coherent = any(op.name == "barrier" or op.attr is Intrinsic.FENCE for op in ops)

    def scratch_index(self) -> int:
        writer, word = self._writer, self._word
        index = self.built_in(BuiltIn.WorkgroupId, 2)
        for axis in (1, 0):
            scaled = writer.value("OpIMul", word, index, self.built_in(BuiltIn.NumWorkgroups, axis))
            index = writer.value("OpIAdd", word, scaled, self.built_in(BuiltIn.WorkgroupId, axis))
        first = writer.value("OpIMul", word, index, writer.specialization(INVOCATIONS.id))
        return writer.value("OpIAdd", word, first, self.built_in(BuiltIn.LocalInvocationIndex))


class GroupEmitter(Emitter):
    memory_class = GroupMemory

    def __init__(self, functions: Mapping[str, Function], export: Export, features: Collection[str]) -> None:
        super().__init__(functions, export, features)
        assert export.workgroup
        self.workgroup = export.workgroup
        self.shared = SharedMemory(self.writer, self.functions.values(), features)
        self.spaces = address_spaces(self.functions) if self.shared.size else {}
        self.used = {arg for function in self.functions.values() for op in walk(function.body) for arg in op.args}

    def layout(self) -> ShaderLayout:
        return replace(super().layout(), shared_bytes=self.shared.size)

    def simple(self, op: Op, args: list[int]) -> None:
        if op.name in ("load", "store", "atomic"):
            self.access(op, args)
        elif op.name == "barrier":
            self.writer.emit("OpControlBarrier", *map(self.number, (Scope.Workgroup, Scope.Workgroup, _ORDERING)))
        elif op.attr is Intrinsic.FENCE:
            self.writer.emit("OpMemoryBarrier", *map(self.number, (Scope.Device, _ORDERING)))
        else:
            super().simple(op, args)

    def compute(self, op: Op, result: Type, args: list[int]) -> int:
        match op.name, op.attr:
            case "shared", _:
                return self.number(self.shared.addresses[op.results[0]])
            case "subgroup", operation:
                return self.subgroup(operation, op.args[0].type, args)
            case "intrinsic", Intrinsic.LOCAL_INDEX:
                return self.local_index()
            case "intrinsic", Intrinsic.RECORD_WORDS:
                return self.number(self.workgroup.record_words)
            case "intrinsic", Intrinsic.ADDRESS:
                return args[0]
            case "intrinsic", Line():
                return self.number(self.workgroup.lines.index(op.attr))
            case "intrinsic", GroupInDispatch(axis):
                return self.memory.built_in(BuiltIn.WorkgroupId, axis)
            case "intrinsic", Specialization(id_):
                return self.writer.specialization(id_)
        return super().compute(op, result, args)

    def number(self, value: int) -> int:
        return constant(self.writer, U32, int(value))

    def local_index(self) -> int:
        """Vulkan relates LocalInvocationIndex to no lane. So where lanes matter, the index is made from them."""
        writer, word = self.writer, type_id(self.writer, U32)
        if not self.workgroup.uses_subgroups:
            return self.memory.built_in(BuiltIn.LocalInvocationIndex)
        writer.require(capability="GroupNonUniform")
        subgroup, lane = map(self.memory.built_in, (BuiltIn.SubgroupId, BuiltIn.SubgroupLocalInvocationId))
        first = writer.value("OpIMul", word, subgroup, writer.specialization(SUBGROUP_SIZE.id))
        return writer.value("OpIAdd", word, first, lane)

    def access(self, op: Op, args: list[int]) -> None:
        """A load, a store or an atomic. Where the pointer may lead to either memory, there is a branch on it."""
        writer, spaces = self.writer, self.spaces_of(op)
        if len(spaces) == 1:
            self.ids.update(zip(op.results, self.access_in(spaces, op, args), strict=True))
            return

        def arm(space: Space, merge: Join) -> None:
            merge.arrivals.append((self.block, self.access_in(space, op, args)))
            writer.emit("OpBranch", merge.label)

        is_device = writer.value("OpULessThan", type_id(writer, BOOL), args[0], self.number(SHARED_START))
        self.choose(is_device, (Space.DEVICE, Space.SHARED), arm, op.results)

    def spaces_of(self, op: Op) -> Space:
        stored = op.attr.type if op.name == "atomic" else op.attr
        spaces = self.spaces.get(op.args[0], Space.DEVICE) if self.shared.holds(stored) else Space.DEVICE
        if op.name == "atomic" and stored.bits == 64:
            # If the device has these in only one memory, an earlier branch has sent the other's pointers elsewhere.
            missing = [space for space, feature in _WIDE_ATOMICS.items() if feature not in self.features]
            spaces = ~missing[0] if missing else spaces
        return spaces

    def access_in(self, space: Space, op: Op, args: list[int]) -> list[int]:
        memory = self.shared if space is Space.SHARED else self.memory
        if op.name == "load":
            return [memory.load(op.attr, *args) if memory is self.shared else self.compute(op, op.attr, args)]
        if op.name == "store":
            address, value = args
            if memory is self.shared and op.attr.is_float:
                value = self.memory.opaque(op.attr, value)  # The workarounds trust that a loaded float is no constant.
            memory.store(op.attr, address, value)
            return []
        if space is Space.SHARED and not self.shared.holds(op.attr.type):
            return [self.writer.constant("OpUndef", type_id(self.writer, op.attr.type))]  # It is never reached.
        pointer = memory.pointer(op.attr.type, args[0])
        return [self.atomic(op.attr, space, pointer, args[1:], op.results[0] in self.used)]

    def atomic(self, operation: Atomic, space: Space, pointer: int, operands: list[int], is_used: bool) -> int:
        writer, (kind, type_) = self.writer, operation
        if type_.bits == 64:
            writer.require(_WIDE_ATOMICS[space], "Int64Atomics")
        scope, semantics = relaxed(writer, Scope.Workgroup if space is Space.SHARED else Scope.Device)
        if kind == "exchange" and not is_used:
            # Lavapipe 22 is slow to gather the old values, even where no invocation gets here, as at most reports.
            writer.emit("OpAtomicStore", pointer, scope, semantics, self.memory.opaque(type_, *operands))
            return writer.constant("OpUndef", type_id(writer, type_))
        if kind == "compare_exchange":
            expected, value = operands
            operands = [semantics, value, expected]
        name = _for_sign(_ATOMICS[kind], type_)
        return writer.value(name, type_id(writer, type_), pointer, scope, semantics, *operands)

    def subgroup(self, operation: Subgroup, type_: Type, args: list[int]) -> int:
        writer, scope = self.writer, self.number(Scope.Subgroup)
        name, capability, feature = _SUBGROUP_OPERATIONS[operation.kind]
        writer.require(feature, capability)
        if type_.bits == 64:
            writer.require(WIDE_SUBGROUP_TYPES)
        if operation.kind == "ballot":
            return self.first_two_words(
                writer.value(name, writer.type("OpTypeVector", type_id(writer, U32), 4), scope, *args)
            )
        scan = [_SCANS[operation.scan]] if feature == SUBGROUP_ARITHMETIC else []
        return writer.value(_for_sign(name, type_), type_id(writer, type_), scope, *scan, *args)

    def first_two_words(self, vector: int) -> int:
        writer, word, long = self.writer, type_id(self.writer, U32), type_id(self.writer, U64)
        low, high = (
            writer.value("OpUConvert", long, writer.value("OpCompositeExtract", word, vector, n)) for n in (0, 1)
        )
        return writer.value("OpBitwiseOr", long, low, writer.value("OpShiftLeftLogical", long, high, self.number(32)))


def _for_sign(name: str, type_: Type) -> str:
    return name.replace("?", "S" if type_.signed else "U")
