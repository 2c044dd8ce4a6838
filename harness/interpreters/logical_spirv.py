"""Interprets a compute shader that LLVM has made: one with descriptor bindings, access chains and local variables."""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import Any

from ...compiler.ir.types import Type
from ...compiler.launch import Launch
from .arithmetic import bits_of, compute, number
from .group_spirv import GroupInterpreter
from .machine import Fault, Machine, NotUnderstood
from .races import Access
from .spirv import SpirvInterpreter

# What an instruction gives where its result is undefined. LLVM runs those ahead of the test that guards them.
_UNDEFINED = 0xA5A5A5A5A5A5A5A5


def _signed(type_: Type, bits: int) -> int:
    return bits - (bits >> (type_.bits - 1) << type_.bits)


def _remainder(type_: Type, a: int, b: int) -> int:
    a, b = _signed(type_, a), _signed(type_, b)
    return a % b if a >= 0 < b else _UNDEFINED


def _fused(type_: Type, *args: int) -> int:
    a, b, c = (float(number(type_, bits)) for bits in args)
    exact = Fraction(a) * Fraction(b) + Fraction(c) if math.isfinite(a * b + c) else 0
    return bits_of(type_, float(exact) if exact else a * b + c)


# Each takes the type of its first operand, and the bits of all.
_MORE: dict[str, Callable[..., int]] = {
    "OpFRem": lambda type_, a, b: compute("fmod", [type_, type_], type_, [a, b]),
    "OpSRem": _remainder,
    "OpUMod": lambda _, a, b: a % b if b else _UNDEFINED,
    "OpNot": lambda _, a: ~a,
    "OpLogicalNot": lambda _, a: not a,
    "OpBitCount": lambda _, a: a.bit_count(),
    "OpIsNan": lambda type_, a: math.isnan(number(type_, a)),
    "OpIsInf": lambda type_, a: math.isinf(number(type_, a)),
    "SAbs": lambda type_, a: abs(_signed(type_, a)),
    "SMin": lambda type_, *args: min(_signed(type_, bits) for bits in args),
    "SMax": lambda type_, *args: max(_signed(type_, bits) for bits in args),
    "UMax": lambda _, *args: max(args),
    "FindUMsb": lambda _, a: a.bit_length() - 1,
    "FindILsb": lambda _, a: (a & -a).bit_length() - 1,
    "Fma": _fused,
}


class LogicalInterpreter(SpirvInterpreter):
    """Runs a shader whose `bindings` and `push` are machine addresses. An instruction in `refused` raises Fault."""

    # Another compiler's shaders use these results freely, and spoiling them would hide the driver's other faults.
    spoils_open_results = False

    def __init__(
        self, assembly: str, machine: Machine, bindings: Mapping[int, int], push: int, refused: tuple[str, ...] = ()
    ) -> None:
        super().__init__(assembly, machine)
        self._refused = refused
        decorations = [each.operands for each in self._code if each.name == "OpDecorate"]
        self._addresses = {id_: bindings[int(rest[0])] for id_, kind, *rest in decorations if kind == "Binding"}
        self._push = push
        members = (each.operands for each in self._code if each.name == "OpMemberDecorate")
        self._offsets = {(id_, int(member)): int(rest[0]) for id_, member, kind, *rest in members if kind == "Offset"}

    def _value(self, id_: str, values: dict[str, Any]) -> Any:
        if id_ not in values:
            _, name, (type_, *rest) = self._definition(id_)
            if name == "OpVariable":
                values[id_] = self._variable(id_, type_, rest)
            elif name in ("OpConstantComposite", "OpSpecConstantComposite"):
                values[id_] = [self._value(part, values) for part in rest]
            elif name == "OpConstantNull":
                values[id_] = 0
        return super()._value(id_, values)

    def _variable(self, id_: str, pointer: str, operands: list[str]) -> Any:
        storage, *initializer = operands
        if storage == "Input" and self._decorations.get((id_, "BuiltIn")) == ["GlobalInvocationId"]:
            return id_
        if storage in ("Function", "Private") and not initializer:
            return self._machine.allocate(self._size(self._definition(pointer).operands[1]))
        if storage in ("PushConstant", "StorageBuffer"):
            return self._addresses.get(id_, self._push)
        raise NotUnderstood(f"a variable of the class {storage}")

    def _size(self, type_id: str) -> int:
        _, name, operands = self._definition(type_id)
        if name == "OpTypeArray":
            return self._size(operands[0]) * self._value(operands[1], {})
        if name not in ("OpTypeInt", "OpTypeFloat", "OpTypeBool"):
            raise NotUnderstood(f"an {name} in memory")
        return self._type(type_id).size

    def _evaluate(self, name: str, type_id: str, operands: list[str], values: dict[str, Any]) -> Any:
        if name in self._refused:
            raise Fault(f"it runs {name}")
        if name == "OpVariable":
            return self._variable("", type_id, operands)
        if name in ("OpAccessChain", "OpInBoundsAccessChain"):
            return self._element(operands[0], operands[1:], values)
        if name == "OpCopyObject":
            return self._value(operands[0], values)
        if name == "OpUndef":
            return 0
        if name == "OpBitcast":
            return self._bitcast(type_id, operands[0], self._value(operands[0], values))
        if name == "OpCompositeInsert":
            part, whole = (self._value(id_, values) for id_ in operands[:2])
            return [part if lane == int(operands[2]) else old for lane, old in enumerate(whole)]
        if "GreaterThan" in name:
            return super()._evaluate(name.replace("Greater", "Less"), type_id, operands[::-1], values)
        own, ids = (operands[1], operands[2:]) if name == "OpExtInst" else (name, operands)
        if own in _MORE:
            bits = _MORE[own](self._type_of(ids[0]), *(self._value(id_, values) for id_ in ids))
            return bits % (1 << self._type(type_id).bits)
        try:
            return super()._evaluate(name, type_id, operands, values)
        except Fault:
            if not name.startswith(("OpShift", "OpConvertF")):
                raise
            return _UNDEFINED % (1 << self._type(type_id).bits)

    def _bitcast(self, type_id: str, source: str, value: Any) -> Any:
        """Runs OpBitcast, which may also turn a 64-bit value into a vector of two words, and back."""
        if isinstance(value, list):
            width = self._type(self._definition(self._definition(source).operands[0]).operands[0]).bits
            value = sum(part << width * lane for lane, part in enumerate(value))
        _, name, operands = self._definition(type_id)
        if name != "OpTypeVector":
            return value
        width = self._type(operands[0]).bits
        return [(value >> width * lane) % (1 << width) for lane in range(int(operands[1]))]

    def _element(self, base: str, indices: list[str], values: dict[str, Any]) -> int:
        address = self._value(base, values)
        type_id = self._definition(self._definition(base).operands[0]).operands[1]
        for id_ in indices:
            index, (_, name, parts) = self._value(id_, values), self._definition(type_id)
            if name == "OpTypeStruct":
                address, type_id = address + self._offsets[type_id, index], parts[index]
            else:
                address, type_id = address + index * self._size(parts[0]), parts[0]
        return address


class LogicalGroupInterpreter(LogicalInterpreter, GroupInterpreter):
    """Runs such a shader in groups of up to three dimensions, whose invocations wait for each other.

    Its specialization constants 0 to 2 are the size of a group.
    """

    def launch(self, launch: Launch) -> None:
        self._constants = dict(enumerate(launch.size))
        super().launch(launch)

    def _variable(self, id_: str, pointer: str, operands: list[str]) -> Any:
        if operands[0] == "Input":
            return id_
        if (
            operands[0] == "Private"
            and operands[1:]
            and self._definition(operands[1]).name == "OpSpecConstantComposite"
        ):
            words = self._value(operands[1], {})  # the size of a group
            address = self._machine.allocate(4 * len(words))
            for position, word in enumerate(words):
                self._machine.store(address + 4 * position, 4, word)
            return address
        if operands[0] != "Workgroup":
            return super()._variable(id_, pointer, operands)
        if id_ not in self._shared:
            self._shared[id_] = self._machine.allocate_local(self._size(self._definition(pointer).operands[1]))
        return self._shared[id_]

    def _built_in(self, name: str) -> Any:
        launch, group, local = self._current
        known = {
            "GlobalInvocationId": [at * size + own for at, size, own in zip(group, launch.size, local, strict=True)],
            "LocalInvocationId": list(local),
            "SubgroupSize": launch.subgroup_size,
        }
        return known[name] if name in known else super()._built_in(name)

    def _note(self, address: int, size: int, access: Access) -> None:
        """It looks for no races: another compiler's reports of errors may have harmless ones."""
