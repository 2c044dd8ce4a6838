"""Optional instruments in translated code: a trace of values, and a record of the operations that ran."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..dtypes import DType
from ..tree import Node
from .operations import PYTHON_TYPES, Compute, Number, Operation


@dataclass(frozen=True, slots=True)
class Event:
    """The value of a scalar expression, or of the operator of an augmented assignment.

    If the node computes something, `operands` are its promoted operands. If not, `operation` is the node's kind.
    """

    node: Node
    function: str
    operation: str
    dtype: DType
    operands: tuple[Number, ...]
    value: Number


@dataclass
class Trace:
    events: list[Event] = field(default_factory=list)

    def recording(self, node: Node, function: str, op: Operation, compute: Compute) -> Compute:
        def record(*operands: Number) -> Number:
            value = compute(*operands)
            shown = tuple(PYTHON_TYPES[dtype.kind](x) for dtype, x in zip(op.operands, operands, strict=False))
            self.events.append(Event(node, function, op.name, op.result, shown, PYTHON_TYPES[op.result.kind](value)))
            return value

        return record


@dataclass
class Coverage:
    """The operations of each region, and which regions ran. A region runs whole or not at all, so it needs one flag."""

    regions: list[set[Operation]] = field(default_factory=list)
    hits: set[int] = field(default_factory=set)
    confirmed: set[int] = field(default_factory=set)

    def executed(self) -> set[tuple[str, str]]:
        return {op.label for region in self.confirmed for op in self.regions[region]}
