"""Interprets one invocation of a compute shader: the part of SPIR-V that postc can emit.

It reads the text that `spirv-dis` makes of the binary, so that a wrong opcode in our own encoder shows too. Where
Vulkan leaves the result of a GLSL.std.450 instruction open, it gives one that IEEE 754 would not. A shader that depends
on such a result is then wrong here as well, and the driver is not blamed for it.
"""

import math
import re
import subprocess
from collections.abc import Callable, Generator, Sequence
from functools import partial
from typing import Any, NamedTuple

from ...compiler.ir.types import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type
from ...compiler.options import find_program
from .arithmetic import bits_of, compute, number
from .machine import BASE_ADDRESS, Fault, Machine, NotUnderstood

_UNSIGNED = {8: U8, 16: U16, 32: U32, 64: U64}
SIGNED = {U8: I8, U16: I16, U32: I32, U64: I64}
_OPERATIONS = {
    **{"Add": "add", "Sub": "sub", "Mul": "mul", "Negate": "neg", "And": "and", "Or": "or", "Xor": "xor"},
    **{"Equal": "eq", "NotEqual": "ne", "LessThan": "lt", "LessThanEqual": "le", "Convert": "convert"},
    **{"ShiftLeftLogical": "shl", "ShiftRightLogical": "shr", "Select": "select", "Bitcast": "bitcast"},
    **{"Abs": "abs", "Floor": "floor", "Ceil": "ceil", "Trunc": "trunc", "RoundEven": "rint", "Sqrt": "sqrt"},
    **dict.fromkeys(("ConvertFToU", "ConvertUToF"), "convert"),
}
_IRREGULAR = {
    "FDiv": ("div", ""),
    "UDiv": ("quot", ""),
    "SDiv": ("quot", "S"),
    "ShiftRightArithmetic": ("shr", "S"),
    "ConvertFToS": ("convert", "S"),
    "ConvertSToF": ("convert", "S"),
}
_PREFIX = re.compile(r"(FOrd|FUnord|Bitwise|Logical|[FISU](?=[A-Z]))?(.*)")
_GLSL_ON_FLOATS = frozenset({"FAbs", "Floor", "Ceil", "Trunc", "RoundEven", "Sqrt"})
_SYNCHRONIZING = (
    "OpControlBarrier",
    "OpMemoryBarrier",
    "OpGroupNonUniform",
    "OpAtomicCompareExchange",
    "OpAtomicStore",
)
_UNDEFINED_FLOAT = 12345.0
_TEXEL_WORDS = {"1": 1, "2": 2}  # by the binding of the view


class Instruction(NamedTuple):
    result: str
    name: str
    operands: list[str]


class SpirvInterpreter:
    """Runs a shader. `arguments` are the push constants. The buffer is the machine's whole memory."""

    spoils_open_results = True

    def __init__(self, assembly: str, machine: Machine) -> None:
        self.arguments = b""
        self.invocation = 0
        self._machine = machine
        self._code = [_parse(line) for line in assembly.splitlines() if line.strip() and line.strip()[0] != ";"]
        self._positions = {each.result: position for position, each in enumerate(self._code) if each.result}
        members = [each.operands for each in self._code if each.name == "OpMemberDecorate"]
        self._member_offsets = [int(each[3]) for each in members if each[2] == "Offset"]
        self._decorations = {
            tuple(each.operands[:2]): each.operands[2:] for each in self._code if each.name == "OpDecorate"
        }
        self._operations: dict[tuple[str, ...], Callable[[list[int]], int]] = {}

    def run(self) -> None:
        next(self._main(), None)

    def _main(self) -> Generator[Any, Any, Any]:
        """The run of one invocation, which yields wherever it has to wait for others."""
        return self._call(next(each.operands[1] for each in self._code if each.name == "OpEntryPoint"), ())

    def _synchronize(self, position: int, values: dict[str, Any]) -> Generator[Any, Any, Any]:
        """Runs the instruction at `position`, before which other invocations may have to run."""
        raise NotUnderstood(self._code[position].name)

    def _load(self, address: int, size: int) -> int:
        return self._machine.load(address, size)

    def _store(self, address: int, size: int, bits: int) -> None:
        self._machine.store(address, size, bits)

    def _definition(self, id_: str) -> Instruction:
        return self._code[self._positions[id_]]

    def _type(self, id_: str) -> Type:
        _, name, operands = self._definition(id_)
        if name == "OpTypeFloat":
            return F32 if operands[0] == "32" else F64
        return BOOL if name == "OpTypeBool" else _UNSIGNED[int(operands[0])]

    def _value(self, id_: str, values: dict[str, Any]) -> Any:
        if id_ not in values:
            _, name, (type_, *literal) = self._definition(id_)
            constants = {
                "OpConstantTrue": 1,
                "OpSpecConstantTrue": 1,
                "OpConstantFalse": 0,
                "OpUndef": 0,
                "OpVariable": id_,
            }
            values[id_] = _literal(self._type(type_), literal[0]) if name == "OpConstant" else constants[name]
        return values[id_]

    def _call(self, function: str, args: Sequence[Any]) -> Generator[Any, Any, Any]:
        position = self._positions[function] + 1
        values = {self._code[position + index].result: arg for index, arg in enumerate(args)}
        position += len(args)
        block = previous = ""
        before: dict[str, Any] = {}
        while True:
            result, name, operands = self._code[position]
            position += 1
            match name:
                case "OpLabel":
                    previous, block, before = block, result, {}
                case "OpPhi":
                    # The phis of a block all read before any writes.
                    source = operands[operands.index(previous, 2) - 1]
                    value = before[source] if source in before else self._value(source, values)
                    before[result], values[result] = values.get(result), value
                case "OpSelectionMerge":
                    pass
                case "OpLoopMerge":
                    # Steps are counted as in the IR, which has no labels, phis or jumps. Every iteration comes here.
                    self._machine.spend(1)
                case "OpBranch":
                    position = self._positions[operands[0]]
                case "OpBranchConditional":
                    position = self._positions[operands[1 if self._value(operands[0], values) else 2]]
                case "OpReturn" | "OpReturnValue":
                    return self._value(operands[0], values) if operands else None
                case "OpUnreachable":
                    raise Fault("it reaches OpUnreachable")
                case "OpStore":
                    address, value = (self._value(id_, values) for id_ in operands[:2])
                    self._store(address, self._type_of(operands[1]).size, value)
                case "OpFunctionCall":
                    self._machine.spend(1)
                    passed = [self._value(id_, values) for id_ in operands[2:]]
                    values[result] = yield from self._call(operands[1], passed)
                case _ if name.startswith(_SYNCHRONIZING):
                    values[result] = yield from self._synchronize(position - 1, values)
                case _:
                    self._machine.spend(1)
                    values[result] = self._evaluate(name, operands[0], operands[1:], values)

    def _type_of(self, id_: str) -> Type:
        return self._type(self._definition(id_).operands[0])

    def _storage_class(self, pointer_type: str) -> str:
        return self._definition(pointer_type).operands[0]

    def _member_type(self, variable: str) -> str:
        """The type of the first member of a variable that is a structure."""
        structure = self._definition(self._definition(variable).operands[0]).operands[1]
        return self._definition(structure).operands[0]

    def _evaluate(self, name: str, type_id: str, operands: list[str], values: dict[str, Any]) -> Any:
        if name == "OpExtInst":
            name, operands = operands[1], operands[2:]
        args = [self._value(id_, values) for id_ in operands if id_.startswith("%")]
        match name:
            case "OpCompositeConstruct":
                return args
            case "OpCompositeExtract":
                return args[0][int(operands[1])]
            case "OpAccessChain" if self._storage_class(type_id) == "StorageBuffer":
                (stride,) = self._decorations[self._member_type(args[0]), "ArrayStride"]
                return BASE_ADDRESS + args[2] * int(stride)
            case "OpImageFetch":
                words = _TEXEL_WORDS[self._decorations[args[0], "Binding"][0]]
                texel = [self._machine.load(BASE_ADDRESS + 4 * (words * args[1] + n), 4) for n in range(words)]
                return [*texel, *(0, 0, 0, 1)[words:]]
            case "OpLoad" if self._definition(type_id).name == "OpTypeImage":
                return args[0]
            case "OpAccessChain":
                return slice(self._member_offsets[args[1]], None)
            case "OpConvertUToPtr":
                return args[0]
            case "OpBitcast" if isinstance(args[0], list):  # a number of 64 bits, from its two words
                return args[0][0] | args[0][1] << 32
            case "OpAtomicLoad" | "OpAtomicAnd" | "OpAtomicOr":
                old = self._machine.load(args[0], 4)
                if name != "OpAtomicLoad":
                    self._machine.store(args[0], 4, old & args[3] if name == "OpAtomicAnd" else old | args[3])
                return old
            case "UMin":
                return min(args)
            case "OpLoad" if isinstance(args[0], str):  # the only variable that is loaded whole
                return [self.invocation, 0, 0]
            case "OpLoad" if isinstance(args[0], slice):
                return int.from_bytes(self.arguments[args[0]][: self._type(type_id).size], "little")
            case "OpLoad":
                return self._load(args[0], self._type(type_id).size)
        key = (name, type_id, *operands)
        if key not in self._operations:
            self._operations[key] = _operation(name, list(map(self._type_of, operands)), self._type(type_id))
        bits = self._operations[key](args)
        if name in _GLSL_ON_FLOATS and self.spoils_open_results:
            return _spoilt(self._type(type_id), bits)
        return bits


def disassemble(code: bytes, *flags: str) -> str:
    command = [find_program("spirv-dis") or "spirv-dis", *flags, "-"]
    try:
        return subprocess.run(command, input=code, capture_output=True, check=True).stdout.decode()
    except (OSError, subprocess.CalledProcessError) as error:
        raise NotUnderstood(f"spirv-dis failed: {error}") from None


def _parse(line: str) -> Instruction:
    words = line.split()
    return Instruction(words[0], words[2], words[3:]) if words[1:2] == ["="] else Instruction("", words[0], words[1:])


def _literal(type_: Type, text: str) -> int:
    if not type_.is_float:
        return bits_of(type_, int(text))
    if "0x" not in text:
        return bits_of(type_, float(text))
    # Infinities and NaNs are written as hexadecimal floats with the exponent just past the largest.
    mantissa, _, exponent = text.partition("p")
    if int(exponent) < (128 if type_ is F32 else 1024):
        return bits_of(type_, float.fromhex(text))
    size = float.fromhex(mantissa)
    return bits_of(type_, size * float("inf") if abs(size) == 1 else float("nan"))


def _spoilt(type_: Type, bits: int) -> int:
    """A result that Vulkan permits in place of `bits`: a zero may have either sign, and a NaN or infinity any value."""
    value = number(type_, bits)
    return bits_of(type_, -value if value == 0 else value if math.isfinite(value) else _UNDEFINED_FLOAT)


def _operation(name: str, types: list[Type], result: Type) -> Callable[[list[int]], int]:
    """The function that computes an arithmetic instruction from the bits of its operands."""
    name = name.removeprefix("Op")
    match = _PREFIX.fullmatch(name)
    assert match is not None
    operation, prefix = _IRREGULAR.get(name) or (_OPERATIONS.get(match[2]), match[1])
    if operation is None:
        raise NotUnderstood(name)
    if prefix == "S":
        types, result = [SIGNED.get(type_, type_) for type_ in types], SIGNED.get(result, result)
    computed = partial(compute, operation, types, result)
    if prefix not in ("FOrd", "FUnord"):
        return computed

    def compare(args: list[int]) -> int:
        is_unordered = any(math.isnan(number(types[0], arg)) for arg in args)
        return int(prefix == "FUnord") if is_unordered else computed(args)

    return compare
