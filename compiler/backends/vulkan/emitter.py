"""Spells legal IR as SPIR-V. The IR's regions already obey SPIR-V's rules of structured control flow."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field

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

_NO_CONTROL = Control["None"]
_LONGEST_NAME = 200


def emit_shader(
    functions: Mapping[str, Function], export: Export, device_features: Collection[str]
) -> tuple[bytes, ShaderLayout]:
    """The module of one export, with only the functions that it reaches."""
    reached = reachable(functions, [main_name(export)])
    writer = Writer()
    memory = Memory(writer, export, reached.values(), device_features)
    emitter = _Emitter(writer, memory, {name: writer.new_id() for name in reached})
    if memory.reads_texels:
        emitter.read_only = read_only_pointers(reached)
    for function in reached.values():
        emitter.function(function)
    code = writer.finish(emitter.function_ids[main_name(export)], device_features)
    failures = tuple(emitter.failures)
    return code, ShaderLayout(
        tuple(writer.features), memory.tables_offset, memory.tables, memory.scratch_bytes, failures
    )


@dataclass
class _Join:
    """A block where control meets, and the block and operands of each branch to it."""

    label: int
    arrivals: list[tuple[int, list[int]]] = field(default_factory=list)


class _Emitter:
    def __init__(self, writer: Writer, memory: Memory, function_ids: dict[str, int]) -> None:
        self.writer = writer
        self.memory = memory
        self.function_ids = function_ids
        self.failures: dict[Failure, int] = {}
        self.ids: dict[Operand, int] = {}
        self.read_only: set[Hashable] = set()
        self.block = 0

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

    def region(self, region: Region, joins: Mapping[str, _Join]) -> None:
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
                case "store":
                    self.memory.store(op.attr, *args)
                case _:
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

    def branch(self, op: Op, condition: int, joins: Mapping[str, _Join]) -> None:
        writer = self.writer
        labels, merge = (writer.new_id(), writer.new_id()), _Join(writer.new_id())
        writer.emit("OpSelectionMerge", merge.label, _NO_CONTROL)
        writer.emit("OpBranchConditional", condition, *labels)
        for label, region in zip(labels, op.regions, strict=True):
            self.start(label)
            self.region(region, {**joins, "yield": merge})
        self.ids.update(zip(op.results, self.meet(merge, op.results), strict=True))

    def loop(self, op: Op, inits: list[int]) -> None:
        writer, (body,) = self.writer, op.regions
        before, header, first = self.block, writer.new_id(), writer.new_id()
        latch, merge = _Join(writer.new_id()), _Join(writer.new_id())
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

    def meet(self, join: _Join, values: Sequence[Value]) -> list[int]:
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
