"""Spells legal IR as SPIR-V. The IR's regions already obey SPIR-V's rules of structured control flow."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from ...ir.exports import Export
from ...ir.nodes import Failure, Function, Op, Region, reachable
from ...ir.types import U32, Const, Operand, Type, Value
from .entries import main_name
from .layout import INVOCATION, Field, ShaderLayout
from .memory import Memory
from .readonly import read_only_pointers
from .selection import constant, select, type_id
from .spirv.instructions import Control
from .spirv.writer import Writer

T = TypeVar("T")
_NO_CONTROL = Control["None"]
_LONGEST_NAME = 200


@dataclass
class Join:
    """A block where control meets, and the block and operands of each branch to it."""

    label: int
    arrivals: list[tuple[int, list[int]]] = field(default_factory=list)


class Emitter:
    """Makes the module of one export, with only the functions that it reaches. `features` are the device's."""

    memory_class = Memory

    def __init__(self, functions: Mapping[str, Function], export: Export, features: Collection[str]) -> None:
        self.main = main_name(export)
        self.functions = reachable(functions, [self.main])
        self.features = features
        self.writer = Writer()
        self.memory = self.memory_class(self.writer, export, self.functions.values(), features)
        self.function_ids = {name: self.writer.new_id() for name in self.functions}
        self.failures: dict[Failure, int] = {}
        self.ids: dict[Operand, int] = {}
        self.read_only: set[Hashable] = read_only_pointers(self.functions) if self.memory.reads_texels else set()
        self.block = 0

    def emit(self) -> tuple[bytes, ShaderLayout]:
        for function in self.functions.values():
            self.function(function)
        return self.writer.finish(self.function_ids[self.main], self.features), self.layout()

    def layout(self) -> ShaderLayout:
        memory, features = self.memory, tuple(self.writer.features)
        return ShaderLayout(features, memory.tables_offset, memory.tables, memory.scratch_bytes, tuple(self.failures))

    def function(self, function: Function) -> None:
        writer, own_id = self.writer, self.function_ids[function.name]
        result = self.result_type(function.results)
        signature = writer.type("OpTypeFunction", result, *[type_id(writer, param.type) for param in function.params])
        writer.name(own_id, function.name[:_LONGEST_NAME])
        writer.emit("OpFunction", result, own_id, _NO_CONTROL, signature)
        for param in function.params:
            self.ids[param] = writer.value("OpFunctionParameter", type_id(writer, param.type))
        self.start(writer.new_id())
        start, prologue = len(writer.code), self.memory.enter()
        self.region(function.body, {})
        writer.code[start:start] = prologue
        writer.emit("OpFunctionEnd")

    def result_type(self, types: Sequence[Type]) -> int:
        ids = [type_id(self.writer, type_) for type_ in types]
        if not ids:
            return self.writer.type("OpTypeVoid")
        return ids[0] if len(ids) == 1 else self.writer.type("OpTypeStruct", *ids)

    def use(self, operand: Operand) -> int:
        if isinstance(operand, Const) and operand not in self.ids:
            self.ids[operand] = constant(self.writer, *operand)
        return self.ids[operand]

    def start(self, label: int) -> None:
        self.writer.emit("OpLabel", label)
        self.block = label

    def region(self, region: Region, joins: Mapping[str, Join]) -> None:
        """Emit a region. `joins` has the destination of `yield`, `continue` and `break`."""
        for op in region.ops:
            args = [self.use(arg) for arg in op.args]
            match op.name:
                case "if":
                    self.branch(op, args[0], joins)
                case "loop":
                    self.loop(op, args)
                case "yield" | "continue" | "break":
                    joins[op.name].arrivals.append((self.block, args))
                    self.writer.emit("OpBranch", joins[op.name].label)
                case "return":
                    self.return_(op, args)
                case "unreachable":
                    self.writer.emit("OpUnreachable")
                case "call":
                    self.call(op, args)
                case _:
                    self.simple(op, args)

    def simple(self, op: Op, args: list[int]) -> None:
        """Emit an operation that is no control flow."""
        if op.name == "store":
            self.memory.store(op.attr, *args)
        else:
            (result,) = op.results
            self.ids[result] = self.compute(op, result.type, args)

    def compute(self, op: Op, result: Type, args: list[int]) -> int:
        match op.name, op.attr:
            case "load", stored if op.args[0] in self.read_only:
                return self.memory.load_unchanging(stored, *args)
            case "load", stored:
                return self.memory.load(stored, *args)
            case "lookup", table:
                return self.memory.lookup(table, op.args[0].type, *args)
            case "alloc", size:
                return self.memory.allocate(size)
            case "opaque", _:
                return self.memory.opaque(result, *args)
            case "intrinsic", Field():
                return self.memory.argument(op.attr)
            case "intrinsic", Failure():
                return constant(self.writer, U32, self.failures.setdefault(op.attr, len(self.failures) + 1))
            case "intrinsic", name if name == INVOCATION:
                return self.memory.invocation()
        return select(op)(self.writer, result, *args)

    def branch(self, op: Op, condition: int, joins: Mapping[str, Join]) -> None:
        self.choose(condition, op.regions, lambda arm, merge: self.region(arm, {**joins, "yield": merge}), op.results)

    def choose(
        self, condition: int, arms: Sequence[T], fill: Callable[[T, Join], None], results: Sequence[Value]
    ) -> None:
        """Emit a branch. `fill` emits each of the two arms, up to its jump."""
        writer = self.writer
        labels, merge = (writer.new_id(), writer.new_id()), Join(writer.new_id())
        writer.emit("OpSelectionMerge", merge.label, _NO_CONTROL)
        writer.emit("OpBranchConditional", condition, *labels)
        for label, arm in zip(labels, arms, strict=True):
            self.start(label)
            fill(arm, merge)
        self.ids.update(zip(results, self.meet(merge, results), strict=True))

    def loop(self, op: Op, inits: list[int]) -> None:
        writer, (body,) = self.writer, op.regions
        before, header, first = self.block, writer.new_id(), writer.new_id()
        latch, merge = Join(writer.new_id()), Join(writer.new_id())
        writer.emit("OpBranch", header)
        self.start(header)
        phis = len(writer.code)
        for param, init in zip(body.params, inits, strict=True):
            self.ids[param] = writer.value("OpPhi", type_id(writer, param.type), init, before)
        writer.emit("OpLoopMerge", merge.label, latch.label, _NO_CONTROL)
        writer.emit("OpBranch", first)
        self.start(first)
        self.region(body, {"continue": latch, "break": merge})
        for position, carried in enumerate(self.meet(latch, body.params), phis):
            name, operands = writer.code[position]
            writer.code[position] = name, (*operands, carried, latch.label)
        writer.emit("OpBranch", header)
        self.ids.update(zip(op.results, self.meet(merge, op.results), strict=True))

    def meet(self, join: Join, values: Sequence[Value]) -> list[int]:
        """Starts the join's block, and returns what arrives there for each of `values`."""
        self.start(join.label)
        met = []
        for position, value in enumerate(values):
            sources = [word for block, args in join.arrivals for word in (args[position], block)]
            type_ = type_id(self.writer, value.type)
            met.append(
                self.writer.value("OpPhi", type_, *sources) if sources else self.writer.constant("OpUndef", type_)
            )
        return met

    def call(self, op: Op, args: list[int]) -> None:
        writer, types = self.writer, [result.type for result in op.results]
        returned = writer.value("OpFunctionCall", self.result_type(types), self.function_ids[op.attr], *args)
        if len(types) == 1:
            self.ids[op.results[0]] = returned
            return
        for index, result in enumerate(op.results):
            self.ids[result] = writer.value("OpCompositeExtract", type_id(writer, result.type), returned, index)

    def return_(self, op: Op, args: list[int]) -> None:
        if len(args) > 1:
            args = [self.writer.value("OpCompositeConstruct", self.result_type([arg.type for arg in op.args]), *args)]
        self.writer.emit("OpReturnValue" if args else "OpReturn", *args)
