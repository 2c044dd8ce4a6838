"""Interprets the IR, at any point of the pipeline."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from itertools import repeat
from typing import Any

from ...compiler.backends.vulkan.intrinsics import GroupInDispatch, Intrinsic, Specialization, specialization_values
from ...compiler.backends.vulkan.layout import Field
from ...compiler.ir.nodes import Feature, Module, Op, Region, reaching
from ...compiler.ir.operations import COLLECTIVES, WORKGROUP
from ...compiler.ir.types import BOOL, F32, I64, PTR, Const, Operand, Type
from ...compiler.ir.workgroups import Line
from ...compiler.launch import Launch
from .arithmetic import bits_of, call_math, compute, extend, number
from .machine import Fault, Machine, NotUnderstood
from .workgroups import TURN, Coroutine, Invocation, Waiting, after_atomic, groups_of, run_group

Values = dict[Operand, int]
# Called for each operation that computes, loads or stores: its arguments, and then its result if it has one.
Watcher = Callable[[Op, Sequence[int], int | None], None]
# Yields at each collective. Returns the terminator that left a region, and that one's operands.
_Run = Generator[Waiting, Any, tuple[str, list[int]]]

_TERMINATORS = frozenset({"yield", "continue", "break", "return"})


class _Independence:
    """Checks what a `vector` function promises the C compiler: no iteration touches a byte that another stores."""

    def __init__(self) -> None:
        self.iteration = 0
        self._first_access: dict[int, int] = {}  # for each byte, the first iteration that touched it
        self._stored: set[int] = set()

    def access(self, address: int, size: int, is_store: bool) -> None:
        for byte in range(address, address + size):
            if is_store:
                self._stored.add(byte)
            if self._first_access.setdefault(byte, self.iteration) != self.iteration and byte in self._stored:
                raise Fault("it promises that a loop's iterations are independent, and one touches what another stores")


class IrInterpreter:
    """Runs an IR module. `arguments` is the block that a shader's intrinsics read, and `invocation` its index.

    `stand_ins` are called in place of the functions of those names. In a launch, `current` is the invocation that is
    running, and `prints` gathers each `print` with its invocation and its arguments.
    """

    def __init__(self, module: Module, machine: Machine, watcher: Watcher | None = None) -> None:
        self.arguments = b""
        self.invocation = 0
        self.stand_ins: Mapping[str, Callable[[Sequence[int]], list[int]]] = {}
        self.current: Invocation | None = None
        self.prints: list[tuple[Invocation, Op, Sequence[int]]] = []
        self._shared: dict[Operand, int] = {}
        self._outliving: set[str] = set()  # the functions whose memory lasts until their group ends
        self._module = module
        self._machine = machine
        self._watcher = watcher
        self._in_vector_function = False
        self._independence: _Independence | None = None

    def call(self, name: str, args: Sequence[int]) -> list[int]:
        try:
            waiting = next(self._call(name, args))
        except StopIteration as stop:
            return stop.value
        raise Fault(f"it reaches a `{waiting.op.name}` outside a launch")

    def launch(self, name: str, args: Sequence[int], launch: Launch) -> None:
        """Calls the function for each invocation of each group."""
        self._outliving = reaching(self._module.functions, {"shared", "atomic", *COLLECTIVES})
        for group in groups_of(launch):
            size, self._shared = len(self._machine.memory), {}
            run_group([self._as(invocation, self._call(name, args)) for invocation in group], launch.subgroup_size)
            self._machine.release(size)

    def _as(self, invocation: Invocation, call: Coroutine) -> Coroutine:
        results = None
        while True:
            self.current = invocation
            try:
                waiting = call.send(results)
            except StopIteration as stop:
                return stop.value
            results = yield waiting

    def _call(self, name: str, args: Sequence[int]) -> Coroutine:
        if name in self.stand_ins:
            return self.stand_ins[name](args)
        function, size = self._module.functions[name], len(self._machine.memory)
        outer, self._in_vector_function = self._in_vector_function, function.vector
        _, results = yield from self._region(function.body, args, {})
        self._in_vector_function = outer
        if name not in self._outliving:
            self._machine.release(size)
        return results

    def _region(self, region: Region, params: Sequence[int], values: Values) -> _Run:
        if params or region.params:
            values.update(zip(region.params, params, strict=True))
        self._machine.spend(len(region.ops))
        for op in region.ops:
            args = [arg.bits if type(arg) is Const else values[arg] for arg in op.args]
            if op.name in _TERMINATORS:
                return op.name, args
            if op.name == "if":
                exit_, results = yield from self._region(op.regions[0 if args[0] else 1], (), values)
                if exit_ != "yield":
                    return exit_, results
            elif op.regions:
                exit_, results = yield from self._loop(op, args, values)
                if exit_ == "return":
                    return exit_, results
            elif op.name == "call":
                results = yield from self._call(op.attr, args)
            elif op.name in WORKGROUP:
                if op.name == "atomic" and op.attr.kind == "compare_exchange":
                    yield TURN
                results = (yield Waiting(op, args)) if op.name in COLLECTIVES else self._in_launch(op, args)
            else:
                result = self._simple(op, args)
                if self._watcher:
                    self._watcher(op, args, result)
                if result is not None:
                    values[op.results[0]] = result
                continue
            if results or op.results:
                values.update(zip(op.results, results, strict=True))
        raise Fault("it runs off the end of a region")

    def _loop(self, op: Op, args: list[int], values: Values) -> _Run:
        outer = self._independence
        own = _Independence() if self._in_vector_function and not outer else None
        self._independence = own or outer
        counters: Iterable[list[int]] = repeat([])
        if op.name == "for":
            start, stop, *args = args
            counters = ([bits_of(I64, index)] for index in range(number(I64, start), number(I64, stop)))
        exit_ = "continue"
        for counter in counters:
            if own:
                own.iteration += 1
            exit_, args = yield from self._region(op.regions[0], counter + args, values)
            if exit_ != "continue":
                break
        self._independence = outer
        return exit_, args

    def _simple(self, op: Op, args: list[int]) -> int | None:
        machine = self._machine
        if self._independence and op.name in ("load", "store"):
            self._independence.access(args[0], op.attr.size, op.name == "store")
        if op.name == "store":
            machine.store(args[0], op.attr.size, args[1])
            return None
        if op.name in ("fail", "unreachable"):
            raise Fault(f"it reaches `{op.name}`")
        if op.attr is Intrinsic.FENCE:  # Invocations take turns here, so all is in order.
            return None
        type_ = op.results[0].type
        match op.name:
            case "load":
                return _loaded(op.attr, type_, machine.load(args[0], op.attr.size))
            case "alloc":
                return machine.allocate_local(op.attr)
            case "lookup":
                if args[0] >= len(op.attr.bits):
                    raise Fault(f"it reads outside the table {op.attr.name}")
                return extend(op.attr.type, type_, op.attr.bits[args[0]])
            case "narrow":
                return extend(op.attr, type_, args[0])
            case "math" | "libm":
                return call_math(machine.math, op.attr, type_, args)
            case "pow" if type_.is_float:
                return call_math(machine.math, "powf" if type_ is F32 else "pow", type_, args)
            case "intrinsic":
                return self._intrinsic(op, args)
        return compute(op.name, [arg.type for arg in op.args], type_, args)

    def _in_launch(self, op: Op, args: list[int]) -> list[int]:
        machine = self._machine
        if not self.current:
            raise Fault(f"it reaches `{op.name}` outside a launch")
        if op.name == "invocation":
            return [self.current.id(op.attr)]
        if op.name == "print":
            self.prints.append((self.current, op, args))
            return []
        if op.name == "shared":
            if op.results[0] not in self._shared:
                self._shared[op.results[0]] = machine.allocate_local(op.attr.size)
            return [self._shared[op.results[0]]]
        (kind, stored), type_ = op.attr, op.results[0].type
        old = _loaded(stored, type_, machine.load(args[0], stored.size))
        machine.store(args[0], stored.size, after_atomic(kind, type_, old, args[1:]))
        return [old]

    def _intrinsic(self, op: Op, args: list[int]) -> int:
        if self.current and isinstance(op.attr, Intrinsic | GroupInDispatch | Specialization | Line):
            return self._of_launch(op.attr, args, self.current)
        if isinstance(op.attr, Feature):
            return 1
        if isinstance(op.attr, Field):
            size = 4 if op.attr.type is PTR else op.attr.type.size
            return int.from_bytes(self.arguments[op.attr.offset : op.attr.offset + size], "little")
        if isinstance(op.attr, str):
            return self.invocation
        if isinstance(op.attr, tuple):  # the status of a failure, which may be any number but 0
            return 1
        raise NotUnderstood(f"the intrinsic {op.attr}")

    def _of_launch(self, attr: object, args: list[int], current: Invocation) -> int:
        """The intrinsics into which the Vulkan backend expands workgroup operations."""
        workgroup = self._module.exports[0].workgroup
        assert workgroup
        match attr:
            case GroupInDispatch(axis):
                return current.group[axis]
            case Specialization(id_):
                return specialization_values(current.launch.size, current.launch.subgroup_size)[id_]
            case Line():
                return workgroup.lines.index(attr)
            case Intrinsic.ADDRESS:
                return args[0]
        return current.local_index if attr is Intrinsic.LOCAL_INDEX else workgroup.record_words


def _loaded(stored: Type, type_: Type, bits: int) -> int:
    return int(bits != 0) if stored is BOOL else extend(stored, type_, bits)
