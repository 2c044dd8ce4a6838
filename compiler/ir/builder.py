"""Appends operations to a region under construction."""

from collections.abc import Callable, Sequence
from typing import Any

from .nodes import Op, Region
from .operations import COMPARISONS, TERMINATORS
from .types import BOOL, PTR, TRUE, Operand, Type, Value, const

# Fills a region. It returns the operands of the usual terminator, or None if it has ended the region itself.
Fill = Callable[..., Sequence[Operand] | None]


def nothing() -> None:
    """Fills an empty region."""


class Builder:
    def __init__(self) -> None:
        self.ops: list[Op] = []

    def append(self, op: Op) -> tuple[Value, ...]:
        """Emit an operation that is already made, and return its results."""
        self.ops.append(op)
        return op.results

    def op(self, name: str, type_: Type, *args: Operand, attr: Any = None) -> Value:
        """An operation with one result."""
        result = Value(type_)
        self.ops.append(Op(name, args, (result,), attr))
        return result

    def effect(self, name: str, *args: Operand, attr: Any = None) -> None:
        """An operation with no result, terminators included."""
        self.ops.append(Op(name, args, (), attr))

    def unary(self, name: str, operand: Operand) -> Value:
        return self.op(name, operand.type, operand)

    def binary(self, name: str, left: Operand, right: Operand | int | float) -> Value:
        """Arithmetic or a comparison. A plain number takes the type of `left`."""
        if isinstance(right, (int, float)):
            right = const(left.type, right)
        return self.op(name, BOOL if name in COMPARISONS else left.type, left, right)

    def negate(self, condition: Operand) -> Value:
        return self.op("xor", BOOL, condition, TRUE)

    def select(self, condition: Operand, if_true: Operand, if_false: Operand) -> Value:
        return self.op("select", if_true.type, condition, if_true, if_false)

    def offset(self, address: Operand, distance: Operand) -> Value:
        return self.op("offset", PTR, address, distance)

    def load(self, type_: Type, address: Operand) -> Value:
        return self.op("load", type_, address, attr=type_)

    def store(self, address: Operand, value: Operand) -> None:
        self.effect("store", address, value, attr=value.type)

    def call(self, name: str, args: Sequence[Operand], result_types: Sequence[Type]) -> tuple[Value, ...]:
        return self.compound("call", args, result_types, attr=name)

    def compound(
        self, name: str, args: Sequence[Operand], types: Sequence[Type], *regions: Region, attr: Any = None
    ) -> tuple[Value, ...]:
        """An operation with any number of results and regions."""
        return self.append(Op(name, tuple(args), tuple([Value(type_) for type_ in types]), attr, regions))

    def region(self, param_types: Sequence[Type], fill: Fill, terminator: str) -> Region:
        """A new region, made by `fill(*params)` with this builder."""
        outer, self.ops = self.ops, []
        try:
            params = tuple([Value(type_) for type_ in param_types])
            operands = fill(*params)
            if not self.ended:
                self.effect(terminator, *(operands or ()))
            return Region(params, tuple(self.ops))
        finally:
            self.ops = outer

    @property
    def ended(self) -> bool:
        return bool(self.ops) and self.ops[-1].name in TERMINATORS

    def if_(self, condition: Operand, then: Fill, otherwise: Fill = nothing, attr: Any = None) -> tuple[Value, ...]:
        regions = self.region((), then, "yield"), self.region((), otherwise, "yield")
        yielded = next((region.ops[-1].args for region in regions if region.ops[-1].name == "yield"), ())
        return self.compound("if", (condition,), [operand.type for operand in yielded], *regions, attr=attr)

    def exit_if(self, condition: Operand, terminator: str, *args: Operand, attr: Any = None) -> None:
        self.if_(condition, lambda: self.effect(terminator, *args, attr=attr))

    def loop(self, inits: Sequence[Operand], result_types: Sequence[Type], body: Fill) -> tuple[Value, ...]:
        """Emit a `loop`, and return its results. `body(*params)` returns the next params."""
        region = self.region([init.type for init in inits], body, "continue")
        return self.compound("loop", inits, result_types, region)

    def for_(
        self, start: Operand, stop: Operand, inits: Sequence[Operand], body: Fill, attr: Any = None
    ) -> tuple[Value, ...]:
        """Emit a `for`, and return its results. `body(index, *params)` returns the next params."""
        types = [init.type for init in inits]
        region = self.region([start.type, *types], body, "continue")
        return self.compound("for", (start, stop, *inits), types, region, attr=attr)
