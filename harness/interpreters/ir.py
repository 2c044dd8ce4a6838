"""Interprets the IR, at any point of the pipeline."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import repeat

from ...compiler.backends.vulkan.layout import Field
from ...compiler.ir.nodes import Feature, Module, Op, Region
from ...compiler.ir.types import BOOL, F32, I64, PTR, Const, Operand, Type
from .arithmetic import bits_of, call_math, compute, extend, number
from .machine import Fault, Machine, NotUnderstood

Values = dict[Operand, int]
# Called for each operation that computes, loads or stores: its arguments, and then its result if it has one.
Watcher = Callable[[Op, Sequence[int], int | None], None]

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

    `stand_ins` are called in place of the functions of those names.
    """

    def __init__(self, module: Module, machine: Machine, watcher: Watcher | None = None) -> None:
        self.arguments = b""
        self.invocation = 0
        self.stand_ins: Mapping[str, Callable[[Sequence[int]], list[int]]] = {}
        self._module = module
        self._machine = machine
        self._watcher = watcher
        self._in_vector_function = False
        self._independence: _Independence | None = None

    def call(self, name: str, args: Sequence[int]) -> list[int]:
        if name in self.stand_ins:
            return self.stand_ins[name](args)
        function, size = self._module.functions[name], len(self._machine.memory)
        outer, self._in_vector_function = self._in_vector_function, function.vector
        _, results = self._region(function.body, args, {})
        self._in_vector_function = outer
        self._machine.release(size)
        return results

    def _region(self, region: Region, params: Sequence[int], values: Values) -> tuple[str, list[int]]:
        """Runs a region. Returns the terminator that left it, and that one's operands."""
        values.update(zip(region.params, params, strict=True))
        self._machine.spend(len(region.ops))
        for op in region.ops:
            args = [arg.bits if type(arg) is Const else values[arg] for arg in op.args]
            if op.name in _TERMINATORS:
                return op.name, args
            if op.name == "if":
                exit_, results = self._region(op.regions[0 if args[0] else 1], (), values)
                if exit_ != "yield":
                    return exit_, results
            elif op.regions:
                exit_, results = self._loop(op, args, values)
                if exit_ == "return":
                    return exit_, results
            elif op.name == "call":
                results = self.call(op.attr, args)
            else:
                result = self._simple(op, args)
                results = [] if result is None else [result]
                if self._watcher:
                    self._watcher(op, args, result)
            values.update(zip(op.results, results, strict=True))
        raise Fault("it runs off the end of a region")

    def _loop(self, op: Op, args: list[int], values: Values) -> tuple[str, list[int]]:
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
            exit_, args = self._region(op.regions[0], counter + args, values)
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
                return self._intrinsic(op)
        return compute(op.name, [arg.type for arg in op.args], type_, args)

    def _intrinsic(self, op: Op) -> int:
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


def _loaded(stored: Type, type_: Type, bits: int) -> int:
    return int(bits != 0) if stored is BOOL else extend(stored, type_, bits)
