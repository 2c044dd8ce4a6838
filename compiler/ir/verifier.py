"""Checks that IR is well formed: single definition, definition before use, types, region results, legal operations."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from ..errors import InvalidIR
from .nodes import Function, Module, Op, Region
from .operations import OPERATIONS, TERMINATORS
from .printer import Names, format_function, format_op
from .types import BOOL, F32, I64, NARROW, PTR, TYPES, U32, Const, Operand, Type, Value

Types = tuple[Type, ...]
_REGION_COUNTS = {"if": 2, "loop": 1, "for": 1}
_SIGNATURES = {name: operation.signatures for name, operation in OPERATIONS.items()}
_WITH_TYPE_ATTR = frozenset({"load", "narrow", "lookup", "alloc", "shared", "atomic"})


class Legal(NamedTuple):
    """What may appear at one point of the pipeline."""

    operations: Collection[str] = OPERATIONS
    types: Collection[Type] = frozenset(TYPES)


ANYTHING = Legal()


class _Exits(NamedTuple):
    """The operand types of each terminator here, or None where it has nowhere to go."""

    yield_: Types | None = None
    continue_: Types | None = None
    break_: Types | None = None


class _Malformed(Exception):
    def __init__(self, problem: str, op: Op | None) -> None:
        self.problem = problem
        self.op = op


def verify(module: Module, after: str, legal: Legal = ANYTHING, previous: Module | None = None) -> None:
    """Raise InvalidIR, citing the operation. Functions shared with `previous`, which passed, are not checked again."""
    trusted = previous.functions if previous and _keeps_interfaces(previous, module) else {}
    for name, function in module.functions.items():
        if trusted.get(name) is function:
            continue
        try:
            _FunctionVerifier(module, function, legal).region(function.body, _Exits(), None)
        except _Malformed as error:
            names = Names()
            listing = format_function(function, names)
            where = f" at `{format_op(error.op, names)}`" if error.op else ""
            raise InvalidIR(after, f"{error.problem}{where} in {name}", listing) from None


def _keeps_interfaces(before: Module, after: Module) -> bool:
    for name, old in before.functions.items():
        new = after.functions.get(name)
        if new is not old and (not new or new.results != old.results or _types(new.params) != _types(old.params)):
            return False
    return True


def _types(operands: Sequence[Operand]) -> Types:
    return tuple([operand.type for operand in operands])


def _holds(register: Type, memory: Type) -> bool:
    return register is memory or (memory in NARROW and register.bits == 32 and register.kind == memory.kind)


def _takes_floats(symbol: str) -> bool:
    return symbol.endswith("f") and symbol != "erf"


class _FunctionVerifier:
    def __init__(self, module: Module, function: Function, legal: Legal) -> None:
        self.module = module
        self.function = function
        self.legal = legal
        self.defined: set[Value] = set()
        self.visible: set[Value] = set()

    def define(self, values: Sequence[Value], op: Op | None) -> None:
        for value in values:
            if value in self.defined:
                raise _Malformed("a value is defined twice", op)
            if value.type not in self.legal.types:
                raise _Malformed(f"type {value.type} is not legal here", op)
            self.defined.add(value)
            self.visible.add(value)

    def region(self, region: Region, exits: _Exits, owner: Op | None) -> None:
        if not region.ops or region.ops[-1].name not in TERMINATORS:
            raise _Malformed("a region has no terminator", owner)
        self.define(region.params, owner)
        visible, legal, last = self.visible, self.legal, region.ops[-1]
        local = list(region.params)
        for op in region.ops:
            name, args, results, _, regions = op
            if name not in legal.operations:
                raise _Malformed(f"operation {name} is not legal here", op)
            types = []
            for arg in args:
                if arg not in visible:
                    if type(arg) is not Const:
                        raise _Malformed("a value is used where it is not defined", op)
                    if arg.bits >> arg.type.bits or arg.type not in legal.types:
                        raise _Malformed("a constant does not fit a legal type", op)
                types.append(arg.type)
            signatures = _SIGNATURES[name]
            if signatures is None:
                if name in TERMINATORS and op is not last:
                    raise _Malformed("a terminator is not last in its region", op)
                self.special(op, tuple(types), exits)
            elif len(results) != 1 or regions or (*types, results[0].type) not in signatures:
                raise _Malformed("the types do not fit the operation", op)
            elif name in _WITH_TYPE_ATTR:
                self.attribute(op, owner)
            elif name == "libm" and (results[0].type is F32) != _takes_floats(op.attr):
                raise _Malformed("the C function is of another precision", op)
            if results:
                self.define(results, op)
                local += results
        visible.difference_update(local)

    def attribute(self, op: Op, owner: Op | None) -> None:
        if op.name in ("alloc", "shared"):
            if owner is not None:
                raise _Malformed(f"{op.name} is not in the outermost region", op)
        elif not _holds(op.results[0].type, op.attr.type if op.name in ("lookup", "atomic") else op.attr):
            raise _Malformed("the result does not fit the attribute's type", op)

    def special(self, op: Op, args: Types, exits: _Exits) -> None:
        if len(op.regions) != _REGION_COUNTS.get(op.name, 0):
            raise _Malformed("the number of regions is wrong", op)
        results = _types(op.results)
        inner = exits
        match op.name:
            case "yield":
                fits = args == exits.yield_ and not results
            case "continue":
                fits = args == exits.continue_ and not results
            case "break":
                fits = args == exits.break_ and not results
            case "return":
                fits = args == self.function.results and not results
            case "unreachable" | "fail" | "barrier":
                fits = not args and not results
            case "print":
                fits = args == (U32,) * op.attr.words and not results
            case "store":
                fits = len(args) == 2 and args[0] is PTR and _holds(args[1], op.attr) and not results
            case "call":
                callee = self.module.functions.get(op.attr)
                if callee is None:
                    raise _Malformed("the callee is not in the module", op)
                fits = args == _types(callee.params) and results == callee.results
            case "if":
                fits = args == (BOOL,) and not any(region.params for region in op.regions)
                inner = _Exits(results, exits.continue_, exits.break_)
            case "loop":
                fits = args == _types(op.regions[0].params)
                inner = _Exits(None, args, results)
            case "for":
                fits = args == (I64, I64, *results) and _types(op.regions[0].params) == (I64, *results)
                inner = _Exits(None, results, results)
            case _:
                fits = op.name == "intrinsic"
        if not fits:
            raise _Malformed("the types do not fit the operation", op)
        for region in op.regions:
            self.region(region, inner, op)
