"""Interprets QBE's intermediate language, as its reference defines it: the part of it that postc can emit."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from ...compiler.ir.types import BOOL, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Type
from .arithmetic import call_math, compute, extend
from .machine import Fault, Machine, NotUnderstood

_SIGNED = {"b": I8, "h": I16, "w": I32, "l": I64, "s": F32, "d": F64}
_UNSIGNED = {**_SIGNED, "b": U8, "h": U16, "w": U32, "l": U64}
_JUMPS = ("jmp", "jnz", "ret", "hlt")
_SAME_NAME = ("add", "sub", "mul", "neg", "and", "or", "xor")

_FUNCTION = re.compile(r"function (?:\w )?\$([\w.]+)\((.*?)\) \{\n(.*?)\n\}", re.DOTALL)
_DATA = re.compile(r"^data \$([\w.]+) = (?:align \d+ )?\{ ([bhwl]) ([\d ]+) \}", re.MULTILINE)
_INSTRUCTION = re.compile(r"(?:(%[\w.]+) =(\w) )?(\w+)(.*)")
_OPERAND = re.compile(r"[%@$][\w.]+|-?\d+")

# Instructions, the classes of their results, and those of their operands: = is the result's, and ~ its twin.
_SIGNATURES = (
    (r"add|sub|mul|div|neg|copy", "wlsd", "=="),
    (r"udiv|rem|urem|and|or|xor", "wl", "=="),
    (r"shl|sar|shr", "wl", "=w"),
    (r"cast", "wlsd", "~"),
    (r"c[su]?(?:eq|ne|lt|le|gt|ge)([wlsd])", "wl", r"\1\1"),
    (r"ext[su][bh]", "wl", "w"),
    (r"ext[su]w", "l", "w"),
    (r"exts", "d", "s"),
    (r"truncd", "s", "d"),
    (r"([sd])to[su]i", "wl", r"\1"),
    (r"[su]([wl])tof", "sd", r"\1"),
    (r"load[su]?[bhw]", "wl", "l"),
    *((f"load{class_}", class_, "l") for class_ in "lsd"),
    (r"store[bh]", "", "wl"),
    (r"store([wlsd])", "", r"\1l"),
    (r"jnz", "", "w"),
)
_OTHER_BANK = {"w": "s", "s": "w", "l": "d", "d": "l"}


class _Instruction(NamedTuple):
    result: str | None
    class_: str
    name: str
    operands: list[str]
    text: str


class _Function(NamedTuple):
    params: dict[str, str]  # the class of each
    code: list[_Instruction]
    labels: dict[str, int]


class QbeInterpreter:
    def __init__(self, text: str, machine: Machine) -> None:
        self._machine = machine
        self._functions = {name: _parse(params, body) for name, params, body in _FUNCTION.findall(text)}
        for function in self._functions.values():
            _check_flow(function)
            _check_classes(function)
        self._symbols: dict[str, int] = {}
        for name, class_, items in _DATA.findall(text):
            size = _SIGNED[class_].size
            address = self._symbols[f"${name}"] = machine.allocate(size * len(items.split()))
            for index, item in enumerate(items.split()):
                machine.store(address + index * size, size, int(item))

    def call(self, name: str, args: Sequence[int]) -> list[int]:
        function, size = self._functions[name], len(self._machine.memory)
        values = self._symbols | dict(zip(function.params, args, strict=True))
        position = 0
        while True:
            self._machine.spend(1)
            instruction = function.code[position]
            position += 1
            args = [_value(text, values) for text in instruction.operands if text[0] not in "@$" or text in values]
            match instruction.name:
                case "jmp":
                    position = function.labels[instruction.operands[0]]
                case "jnz":
                    position = function.labels[instruction.operands[1 if args[0] % (1 << 32) else 2]]
                case "ret":
                    self._machine.release(size)
                    return args
                case "hlt":
                    raise Fault("it reaches `hlt`")
                case _:
                    result = self._execute(instruction, args)
                    if instruction.result:
                        values[instruction.result] = _fitted(_SIGNED[instruction.class_], result)

    def _execute(self, instruction: _Instruction, args: list[int]) -> int:
        _, class_, name, operands, _ = instruction
        machine = self._machine
        if name == "call":
            if (callee := operands[0][1:]) in self._functions:
                return next(iter(self.call(callee, args)), 0)
            if class_ not in ("s", "d"):
                raise Fault(f"it calls {callee}")
            return call_math(machine.math, callee, _SIGNED[class_], args)
        if name == "alloc8":
            return machine.allocate_local(args[0])
        if match := re.fullmatch(r"store([bhwlsd])", name):
            machine.store(args[1], _SIGNED[match[1]].size, args[0])
            return 0
        if match := re.fullmatch(r"load([su]?)([bhwlsd])", name):
            stored = _integer(match[1], match[2]) if match[2] in "bhwl" else _UNSIGNED["w" if match[2] == "s" else "l"]
            return extend(stored, I64, machine.load(args[0], stored.size))
        return _pure(name, class_, args)


def _parse(params: str, body: str) -> _Function:
    function = _Function({name: class_ for class_, name in re.findall(r"(\w) (%[\w.]+)", params)}, [], {})
    for line in map(str.strip, body.splitlines()):
        if line.startswith("@"):
            function.labels[line] = len(function.code)
        elif match := _INSTRUCTION.fullmatch(line):
            function.code.append(_Instruction(match[1], match[2] or "", match[3], _OPERAND.findall(match[4]), line))
        elif line:
            raise NotUnderstood(line)
    return function


def _check_flow(function: _Function) -> None:
    """Raises Fault at a block or a name that QBE must reject."""
    starts = set(function.labels.values())
    defined = {*function.params, *function.labels, *(each.result for each in function.code)}
    if len(function.code) in starts or function.code[-1].name not in _JUMPS:
        raise Fault("its last block has no jump")
    for position, each in enumerate(function.code):
        if each.name in _JUMPS and position + 1 < len(function.code) and position + 1 not in starts:
            raise Fault(f"no label follows `{each.text}`")
        if any(operand[0] in "%@" and operand not in defined for operand in each.operands):
            raise Fault(f"`{each.text}` names what is not defined")


def _check_classes(function: _Function) -> None:
    """Raises Fault at an instruction that QBE must reject. A long may stand for a word, and a constant for anything."""
    classes = dict(function.params)
    for each in function.code:
        if each.result and classes.setdefault(each.result, each.class_) != each.class_:
            raise Fault(f"`{each.text}` gives a temporary a second class")
    for each in function.code:
        results, wanted = _signature(each)
        found = [classes.get(operand) for operand in each.operands]
        fits = all(
            one in (None, other) or (one, other) == ("l", "w") for one, other in zip(found, wanted, strict=False)
        )
        if not fits or each.class_ not in results:
            raise Fault(f"`{each.text}` is ill-typed")


def _signature(instruction: _Instruction) -> tuple[str, str]:
    """The classes that its result may have, and the class of each operand that is checked."""
    name, own = instruction.name, instruction.class_
    if name == "call":
        return own, "-" + "".join(re.findall(r"[( ]([wlsd]) [-%$\d]", instruction.text.partition("call")[2]))
    for pattern, results, operands in _SIGNATURES:
        if match := re.fullmatch(pattern, name):
            return results, match.expand(operands).replace("=", own).replace("~", _OTHER_BANK.get(own, ""))
    return own, ""


def _value(text: str, values: dict[str, int]) -> int:
    if text[0] not in "%$":
        return int(text) % (1 << 64)
    if text not in values:
        raise Fault(f"it reads {text} before setting it")
    return values[text]


def _fitted(type_: Type, bits: int) -> int:
    return bits % (1 << type_.bits)


def _integer(sign: str, class_: str) -> Type:
    return (_UNSIGNED if sign == "u" else _SIGNED)[class_]


def _pure(name: str, class_: str, args: list[int]) -> int:
    def on(operation: str, type_: Type, result: Type | None = None, operands: Sequence[int] = args) -> int:
        return compute(operation, [type_] * len(operands), result or type_, [_fitted(type_, x) for x in operands])

    signed, unsigned = _SIGNED[class_], _UNSIGNED[class_]
    if name in ("copy", "cast"):
        return args[0]
    if name in _SAME_NAME:
        return on(name, signed)
    if name in ("div", "udiv"):
        return on("div" if signed.is_float else "quot", signed if name == "div" else unsigned)
    if name in ("rem", "urem"):
        return on("rem", signed if name == "rem" else unsigned)
    if name in ("shl", "sar", "shr"):
        operands = [args[0], args[1] % signed.bits]
        return on("shl" if name == "shl" else "shr", signed if name == "sar" else unsigned, operands=operands)
    if name in ("exts", "truncd"):
        return on("convert", _SIGNED[name[-1]], signed)
    if match := re.fullmatch(r"c([su]?)(eq|ne|lt|le|gt|ge)([wlsd])", name):
        is_reversed = match[2][0] == "g"
        return on(match[2].replace("g", "l"), _integer(match[1], match[3]), BOOL, args[::-1] if is_reversed else args)
    if match := re.fullmatch(r"ext([su])([bhw])", name):
        return on("convert", _integer(match[1], match[2]), signed)
    if match := re.fullmatch(r"([sd])to([su])i", name):
        return on("convert", _SIGNED[match[1]], _integer(match[2], class_))
    if match := re.fullmatch(r"([su])([wl])tof", name):
        return on("convert", _integer(match[1], match[2]), signed)
    raise NotUnderstood(name)
