"""Interprets the shader of a workgroup kernel.

Invocations take turns, so a missing barrier or atomic may do no harm here and yet harm on a device. The interpreter
therefore looks for data races too, and takes a barrier to order only the memory that its operands say it does.
"""

from collections.abc import Generator, Mapping
from typing import Any

from ...compiler.ir.nodes import Op
from ...compiler.ir.types import U64, Type, Value
from ...compiler.ir.workgroups import Subgroup
from ...compiler.launch import Launch
from .machine import BASE_ADDRESS, Fault, Machine, NotUnderstood
from .races import Access, Races
from .spirv import SIGNED, SpirvInterpreter
from .workgroups import TURN, Coroutine, Invocation, Waiting, after_atomic, groups_of, run_group

_ATOMICS = {"IAdd": "add", "And": "and", "Or": "or", "Xor": "xor", "Exchange": "exchange"}
_FOLDS = {
    "IAdd": "sum",
    "IMul": "product",
    "Any": "any",
    "All": "all",
    "Ballot": "ballot",
    "Shuffle": "shuffle",
    "Broadcast": "shuffle",
}
_EXTREMES = {"SMin": "min", "UMin": "min", "SMax": "max", "UMax": "max"}
_SCANS = {"InclusiveScan": "inclusive", "ExclusiveScan": "exclusive"}
_DEVICE, _WORKGROUP, _SUBGROUP = 1, 2, 3  # scopes
_ORDERS_BUFFERS, _ORDERS_SHARED = 0x48, 0x108  # semantics: acquire and release, and the class of storage


class GroupInterpreter(SpirvInterpreter):
    """`constants` has the specialization constants by their ids. Whoever sets a word in `locks` holds a lock."""

    def __init__(
        self, assembly: str, machine: Machine, constants: Mapping[int, int] | None = None, locks: range = range(0)
    ) -> None:
        super().__init__(assembly, machine)
        self._constants = constants or {}
        self._locks = locks
        self._holds_lock = False
        self._is_coherent = any("Coherent" in each.operands for each in self._code if "Decorate" in each.name)
        self._collectives: dict[int, Op] = {}
        self._shared: dict[str, int] = {}  # the address of each variable
        self._shared_start = BASE_ADDRESS + len(machine.memory)
        self._buffer_races, self._shared_races = Races(), Races()

    def launch(self, launch: Launch) -> None:
        for group in groups_of(launch):
            self._shared, self._shared_races = {}, Races()
            run_group([self._as(invocation) for invocation in group], launch.subgroup_size)
            self._buffer_races.end_group()
            self._machine.release(self._shared_start - BASE_ADDRESS)

    def _as(self, invocation: Invocation) -> Coroutine:
        main, results = self._main(), None
        while True:
            self._current = invocation
            try:
                waiting = main.send(results)
            except StopIteration:
                return []
            results = yield waiting

    def _value(self, id_: str, values: dict[str, Any]) -> Any:
        if id_ not in values and (id_, "SpecId") in self._decorations:
            values[id_] = self._constants[int(self._decorations[id_, "SpecId"][0])]
        return super()._value(id_, values)

    def _evaluate(self, name: str, type_id: str, operands: list[str], values: dict[str, Any]) -> Any:
        if name.startswith("OpAtomic"):
            return self._atomic(name.removeprefix("OpAtomic"), type_id, [self._value(id_, values) for id_ in operands])
        if name == "OpLoad" and (operands[0], "BuiltIn") in self._decorations:
            return self._built_in(self._decorations[operands[0], "BuiltIn"][0])
        if name == "OpAccessChain" and self._storage_class(type_id) == "Workgroup":
            return self._shared_element(operands[0], self._value(operands[1], values))
        if name == "OpAccessChain" and self._storage_class(type_id) == "PhysicalStorageBuffer":
            return self._value(operands[0], values)  # the only member of a block
        return super()._evaluate(name, type_id, operands, values)

    def _built_in(self, name: str) -> Any:
        launch, group, _ = self._current
        index = self._current.local_index
        known = {
            "GlobalInvocationId": [group[0] * launch.invocations + index, *group[1:]],
            "WorkgroupId": list(group),
            "NumWorkgroups": list(launch.groups),
            "LocalInvocationIndex": index,
            "SubgroupId": index // launch.subgroup_size,
            "SubgroupLocalInvocationId": index % launch.subgroup_size,
        }
        if name not in known:
            raise NotUnderstood(name)
        return known[name]

    def _shared_element(self, variable: str, index: int) -> int:
        pointer = self._definition(self._definition(variable).operands[0])
        element, length = self._definition(pointer.operands[1]).operands
        size, count = self._type(element).size, self._value(length, {})
        if index >= count:
            raise Fault("it reaches outside a shared array")
        if variable not in self._shared:
            self._shared[variable] = self._machine.allocate_local(size * count)
        return self._shared[variable] + size * index

    def _note(self, address: int, size: int, access: Access) -> None:
        races = self._shared_races if address >= self._shared_start else self._buffer_races
        races.note(address, size, self._current.local_index, Access.ATOMIC if self._holds_lock else access)

    def _load(self, address: int, size: int) -> int:
        self._note(address, size, Access.READ)
        return super()._load(address, size)

    def _store(self, address: int, size: int, bits: int) -> None:
        self._note(address, size, Access.WRITE)
        super()._store(address, size, bits)

    def _atomic(self, name: str, type_id: str, args: list[int]) -> int:
        (address, scope, _, *operands), type_ = args, self._type_for(name, type_id)
        if scope != _DEVICE and (scope != _WORKGROUP or address < self._shared_start):
            raise Fault("an atomic's scope leaves out invocations that can reach its cell")
        old = self._machine.load(address, type_.size)
        self._note(address, type_.size, Access.ATOMIC_READ if name == "Load" else Access.ATOMIC)
        if name == "Load":
            return old
        if name == "CompareExchange":
            kind, operands = "compare_exchange", operands[:0:-1]
        else:
            kind = _known(name, _ATOMICS | _EXTREMES)
        new = after_atomic(kind, type_, old, operands)
        self._machine.store(address, type_.size, new)
        if address in self._locks:
            self._holds_lock = bool(new)
        return old

    def _type_for(self, name: str, type_id: str) -> Type:
        return SIGNED[self._type(type_id)] if name in ("SMin", "SMax") else self._type(type_id)

    def _synchronize(self, position: int, values: dict[str, Any]) -> Generator[Waiting, Any, Any]:
        result, name, operands = self._code[position]
        args = [self._value(id_, values) for id_ in operands[bool(result) :] if id_.startswith("%")]
        if name == "OpMemoryBarrier":
            return None
        if name == "OpAtomicStore":
            return self._atomic("Exchange", self._definition(operands[3]).operands[0], args)
        if name == "OpAtomicCompareExchange":
            yield TURN
            return self._atomic("CompareExchange", operands[0], args)
        if position not in self._collectives:
            self._collectives[position] = self._subgroup_operation(name, operands) if result else Op("barrier")
        op = self._collectives[position]
        if args[0] != (_SUBGROUP if result else _WORKGROUP):
            raise Fault(f"{name} has the wrong scope")
        given = yield Waiting(op, args[1:])
        if result:
            return [given[0] & 0xFFFFFFFF, given[0] >> 32, 0, 0] if op.attr.kind == "ballot" else given[0]
        _, scope, semantics = args
        if self._current.local_index == 0 and scope in (_DEVICE, _WORKGROUP):  # It is the first to go on.
            if semantics & _ORDERS_SHARED == _ORDERS_SHARED:
                self._shared_races.barrier()
            if semantics & _ORDERS_BUFFERS == _ORDERS_BUFFERS and self._is_coherent:
                self._buffer_races.barrier()
        return None

    def _subgroup_operation(self, name: str, operands: list[str]) -> Op:
        """The IR's operation that means the same."""
        name = name.removeprefix("OpGroupNonUniform")
        kind: Any = _known(name, _FOLDS | _EXTREMES)
        scan: Any = _SCANS.get(operands[2], "")
        type_ = U64 if kind == "ballot" else self._type_for(name, operands[0])
        return Op("subgroup", (), (Value(type_),), Subgroup(kind, scan, ""))


def _known(name: str, kinds: Mapping[str, str]) -> str:
    if name not in kinds:
        raise NotUnderstood(name)
    return kinds[name]
