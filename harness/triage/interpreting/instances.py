"""One IR operation with the operands that it was seen on, and a function that holds nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ....compiler.ir.builder import Builder
from ....compiler.ir.nodes import Function, Op
from ....compiler.ir.types import BOOL, PTR, U64, Const, Operand, Type
from ...interpreters.arithmetic import number

MEMORY = "load or store"
FEW_ROWS = 40
# They have no meaning away from their place.
_NOT_ALONE = frozenset({"alloc", "intrinsic", "offset", "opaque"})
# Operations that one routine expands or one rule selects.
_FAMILIES = {"load": MEMORY, "mod": "floordiv", "rshift": "lshift"}


class Instance(NamedTuple):
    """An IR operation, each of whose `args` is a constant or a type. A `load` stores its argument and loads it."""

    name: str
    args: tuple[Const | Type, ...]
    result: Type
    attr: Any = None

    @property
    def params(self) -> list[Type]:
        return [arg for arg in self.args if isinstance(arg, Type)]

    @property
    def family(self) -> str:
        """The name shared by the operations whose faults count as one, whatever their widths."""
        if self.name in ("cast", "convert"):
            source = self.args[0] if isinstance(self.args[0], Type) else self.args[0].type
            return " to ".join("float" if type_.is_float else "integer" for type_ in (source, self.result))
        return self.attr if self.name in ("math", "libm") else _FAMILIES.get(self.name, self.name)

    def function(self, name: str) -> Function:
        builder = Builder()

        def body(*params: Operand) -> list[Operand]:
            if self.name == "identity":
                return list(params)
            if self.name == "load":
                slot = builder.op("alloc", PTR, attr=8)
                builder.effect("store", slot, params[0], attr=self.attr)
                return [builder.op("load", self.result, slot, attr=self.attr)]
            values = iter(params)
            args = [next(values) if isinstance(arg, Type) else arg for arg in self.args]
            return [builder.op(self.name, self.result, *args, attr=self.attr)]

        return Function(name, builder.region(self.params, body, "return"), (self.result,), exported=True)

    def describe(self, row: Sequence[int]) -> str:
        values = iter(row)
        operands = [Const(arg, next(values)) if isinstance(arg, Type) else arg for arg in self.args]
        attr = f"[{self.attr}]" if isinstance(self.attr, (str, Type)) else ""
        return f"`{self.name}{attr} {', '.join(f'{show(*operand)}:{operand.type}' for operand in operands)}`"


# For each instance: its arguments, and the result that they must give.
Rows = dict[Instance, dict[tuple[int, ...], int]]


@dataclass(frozen=True, slots=True)
class WrongOp:
    """An operation that goes wrong on its own."""

    family: str
    description: str


def show(type_: Type, bits: int) -> str:
    return str(bool(bits)).lower() if type_ is BOOL else str(number(type_, bits))


def record(rows: Rows, op: Op, args: Sequence[int], result: int | None, most: float = FEW_ROWS) -> None:
    """Adds an interpreted operation's operands and result to `rows`, up to `most` rows for each instance."""
    if op.name in _NOT_ALONE:
        return
    if op.name in ("load", "store"):
        type_, bits = (op.args[1].type, args[1]) if result is None else (op.results[0].type, result)
        if op.attr.bits < type_.bits and result is None:
            return  # a narrow store drops bits, so it is checked with the next load
        type_, attr = (U64, U64) if type_ is PTR else (type_, op.attr)
        instance, row, result = Instance("load", (type_,), type_, attr), (bits,), bits
    elif result is None or any(arg.type is PTR for arg in op.args):
        return
    else:
        shape = tuple(arg if isinstance(arg, Const) else arg.type for arg in op.args)
        instance = Instance(op.name, shape, op.results[0].type, op.attr)
        row = tuple(bits for bits, arg in zip(args, op.args, strict=True) if not isinstance(arg, Const))
    seen = rows.setdefault(instance, {})
    if len(seen) < most:
        seen[row] = result


def are_same(type_: Type, one: int, other: int) -> bool:
    return one == other or (type_.is_float and all(number(type_, bits) != number(type_, bits) for bits in (one, other)))
