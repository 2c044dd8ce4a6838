"""The one order of simplicity. Every accepted step goes down it, so reduction ends."""

from collections import Counter
from functools import cached_property, total_ordering

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Case, Input, Operand, c_strides
from ...oracles.dtypes import DTYPES, FLOAT64, INT64, ArrayType, DType, Type, element_type
from .names import awkward_names, canonical_names
from .numbers import cost

_KINDS = ("vectorize", "plain", "guvectorize", "workgroup")
# A literal outweighs a new parameter and its use, so one that survives is one that the failure needs.
_WEIGHTS: dict[type[t.Node], int] = {t.Literal: 3, t.MathConstant: 4, t.AugAssign: 4, t.Declare: 4, t.Function: 4}
_CONTROL = {t.If: 1, t.ForRange: 2, t.ForEach: 2, t.While: 3}
_TYPE_ORDER = sorted(DTYPES, key=lambda dtype: (dtype not in (INT64, FLOAT64), dtype.level, -dtype.size, dtype.kind))


@total_ordering
class _Spelling:
    """The last part of the key: canonical names and style come first. It is slow to find, and seldom breaks a tie."""

    def __init__(self, case: Case) -> None:
        self._case = case

    @cached_property
    def is_unusual(self) -> bool:
        return self._case.program.style != t.Style() or canonical_names(self._case) != self._case

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Spelling) and self.is_unusual == other.is_unusual

    def __lt__(self, other: "_Spelling") -> bool:
        return self.is_unusual < other.is_unusual


Simplicity = tuple[int | _Spelling, ...]


def simplicity(case: Case) -> Simplicity:
    """A sort key, smaller for simpler: size, then types and operators, then the input, then numbers and spelling."""
    nodes = list(t.walk(case.program))
    types = [type_ for node in nodes if (type_ := written_type(node))]
    inputs = [_input_simplicity(input_) for input_ in case.inputs] or [(0, 0, 0)]
    elements, layout, values = map(sum, zip(*inputs, strict=True))
    return (
        sum(1 + _CONTROL.get(type(node), 0) for node in nodes if isinstance(node, t.Stmt)),
        _KINDS.index(case.function.kind),
        sum(_WEIGHTS.get(type(node), 1) for node in nodes),
        len(set(map(element_type, types))),
        sum(map(_type_cost, types)),
        sum(map(is_rare_operation, nodes)),
        elements,
        layout,
        sum(cost(node.value) for node in nodes if isinstance(node, t.Literal)),
        values,
        len(awkward_names(case.program)),
        _Spelling(case),
    )


def is_rare_operation(node: t.Node) -> bool:
    if isinstance(node, (t.Binary, t.AugAssign)):
        return node.op not in ("+", "-")
    return isinstance(node, t.MathCall) or (isinstance(node, t.Builtin) and node.name != "len")


def written_type(node: t.Node) -> Type | None:
    """The type that is spelled out in this node, if any."""
    if isinstance(node, (t.Cast, t.MakeComplex, t.Shared)):
        return node.dtype
    if isinstance(node, (t.Param, t.Declare)):
        return node.type
    return node.returns if isinstance(node, t.Function) else None


def _type_cost(type_: Type) -> int:
    if isinstance(type_, DType):
        return _TYPE_ORDER.index(type_)
    return _type_cost(type_.dtype) + _annotation_cost(type_)


def _annotation_cost(array: ArrayType) -> int:
    extents = array.shape or ()
    return (array.layout is not None) + len(extents) + sum(extent is not None for extent in extents)


def _input_simplicity(input_: Input) -> tuple[int, int, int]:
    operands = input_.operands
    shared = len(operands) - len({operand.buffer for operand in operands})
    padding = sum(map(len, input_.buffers))
    launch = input_.launch
    grid = launch.invocations + sum(extent > 1 for extent in launch.groups + launch.size) if launch else 0
    return (
        sum(operand.size + sum(operand.shape) + len(operand.shape) for operand in operands) + grid,
        (shared + sum(map(_is_unusual, operands)) << 32) + padding,
        sum(_cost_of_values(operand.view(input_.buffers)) for operand in input_.arguments),
    )


def _cost_of_values(array: np.ndarray) -> int:
    """The summed `cost` of the elements. Each bit pattern is costed once, since a long array has few."""
    counts = Counter(np.ascontiguousarray(array).ravel().view(f"V{array.itemsize}").tolist())
    values = np.frombuffer(b"".join(counts), array.dtype).tolist()
    return sum(cost(value) * count for value, count in zip(values, counts.values(), strict=True))


def _is_unusual(operand: Operand) -> bool:
    return operand.offset != 0 or operand.strides != c_strides(operand.dtype, operand.shape)
