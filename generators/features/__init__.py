"""What a program and its inputs contain, as strings. Steering speaks the same vocabulary.

kind:vectorize      type:Int8          op:add:Float64    const:add:Float64:right:zero
cast:Float64:Int8   math:exp:Float32   load:Bool         store:UInt16
flow:while          call:recursive     array:row         layout:reversed
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat

import numpy as np

from ...oracles import tree as t
from ...oracles.case import Case, Input, Operand, c_strides
from ...oracles.checker import Checked, Instance, check
from ...oracles.dtypes import UINT64, ArrayType, DType, Type
from ...oracles.promotion import binary_type, literal_value, promote

OPERATION_NAMES = {
    **{"+": "add", "-": "sub", "*": "mul", "/": "div", "//": "floordiv", "%": "mod", "**": "pow"},
    **{"&": "and", "|": "or", "^": "xor", "<<": "shl", ">>": "shr"},
    **{"==": "eq", "!=": "ne", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"},
}
UNARY_NAMES = {"-": "neg", "+": "pos", "~": "invert", "not": "not"}

# A feature, and the node that has it.
Site = tuple[t.Node, str]

# Features that a kind of node has whatever is in it.
_BY_NODE: dict[type, str] = {
    t.If: "flow:if",
    t.While: "flow:while",
    t.ForRange: "flow:for-range",
    t.ForEach: "flow:for-each",
    t.Break: "flow:break",
    t.Continue: "flow:continue",
    t.Assert: "flow:assert",
    t.AugAssign: "flow:augmented",
    t.TupleOf: "flow:tuple-assignment",
    t.Conditional: "flow:conditional",
    t.Logical: "flow:short-circuit",
    t.Walrus: "flow:walrus",
    t.Keyword: "call:keyword",
    t.Extent: "array:shape",
    t.ArrayDisplay: "array:local",
    t.ArrayRepeat: "array:local",
}


def constant_class(value: float | complex, dtype: DType) -> str:
    if isinstance(value, complex):
        return "other"
    if not math.isfinite(value):
        return "nan" if math.isnan(value) else "inf"
    if value in (0, 1, -1):
        return {1: "one", -1: "minus-one"}.get(int(value)) or ("negzero" if math.copysign(1, value) < 0 else "zero")
    if dtype.level > 1 and abs(value) < float(np.finfo(dtype.part.numpy_name).smallest_normal):
        return "subnormal"
    if dtype.is_integer and value in (dtype.min, dtype.max):
        return "limit"
    return "power-of-two" if value > 0 and value == 2.0 ** (math.frexp(value)[1] - 1) else "other"


def features(program: t.Program) -> frozenset[str]:
    """The features of a valid program. Its `kind` is that of each function that no other calls."""
    return frozenset(feature for _, feature in located_features(check(program)))


def located_features(checked: Checked) -> Iterator[Site]:
    program = checked.program
    callees: dict[str, set[str]] = {}
    for constant in program.constants:
        yield constant, "flow:constant"
        yield from _Reader(checked, checked.top_level).all(constant.value)
    for function in program.functions:
        reader = _Reader(checked, checked.entries[function.name])
        yield from reader.function(function)
        callees[function.name] = reader.callees
    called = {callee for name, names in callees.items() for callee in names if callee != name}
    for function in program.functions:
        if function.name not in called:
            yield function, f"kind:{function.kind}"
        if function.name in _reached(callees, function.name):
            yield function, "call:recursive"


def case_features(case: Case) -> frozenset[str]:
    """The features of the program, and the layouts of its inputs."""
    return features(case.program).union(*(layout_features(call, case.function) for call in case.inputs))


def _reached(callees: dict[str, set[str]], start: str) -> set[str]:
    reached, pending = set(), [start]
    while pending:
        new = callees[pending.pop()] - reached
        reached |= new
        pending += new
    return reached


class _Reader:
    """Finds the features of the nodes of one function."""

    def __init__(self, checked: Checked, instance: Instance) -> None:
        self._checked = checked
        self._instance = instance
        self._stored: set[int] = set()
        self._returns: DType | None = None
        self._last: t.Stmt | None = None
        self.callees: set[str] = set()

    def function(self, function: t.Function) -> Iterator[Site]:
        self._returns, self._last = function.returns, function.body[-1] if function.body else None
        for param in function.params:
            yield param, f"type:{_element(param.type)}"
            if param.default is not None:
                yield param, "call:default"
                yield from _Reader(self._checked, self._checked.top_level).all(param.default)
        for statement in function.body:
            yield from self.all(statement)

    def all(self, root: t.Node) -> Iterator[Site]:
        for node in t.walk(root):
            if type(node) in _BY_NODE:
                yield node, _BY_NODE[type(node)]
            if isinstance(node, t.Stmt):
                yield from zip(repeat(node), self._statement(node))
            elif isinstance(node, t.Expr) and not isinstance(node, t.Literal):
                yield from zip(repeat(node), self._expression(node))

    def _type(self, expr: t.Expr) -> Type | None:
        known = self._instance.types.get(id(expr))
        return self._instance.locals.get(expr.name) if known is None and isinstance(expr, t.Name) else known

    def _scalar(self, expr: t.Expr) -> DType | None:
        found = self._type(expr)
        if found is None and isinstance(expr, t.Index):
            return _element(self._type(expr.array))
        return found if isinstance(found, DType) else None

    def _conversion(self, value: t.Expr, target: Type | None) -> Iterator[str]:
        source = self._scalar(value)
        if source and isinstance(target, DType):
            yield f"type:{target}"
            if source is not target and not isinstance(value, t.Literal):
                yield f"cast:{source}:{target}"

    def _statement(self, node: t.Stmt) -> Iterator[str]:
        match node:
            case t.Assign(targets, value):
                if len(targets) > 1:
                    yield "flow:chained-assignment"
                for target in targets:
                    yield from self._assignment(target, value)
            case t.Declare(name, _, value) if value is not None:
                yield from self._assignment(t.Name(name), value)
            case t.AugAssign(target, op, value):
                left, right = self._scalar(target), self._scalar(value)
                if left and right:
                    bare = left is UINT64 and literal_value(value) is not None and right.is_integer
                    yield from self._operation(op, binary_type(op, left, left if bare else right), target, value)
                if isinstance(target, t.Index):
                    yield f"store:{left}"
            case t.Return(value):
                if node is not self._last:
                    yield "flow:early-return"
                if value is not None:
                    yield from self._conversion(value, self._returns)
            case t.Evaluate(value) if not isinstance(value, t.Call):
                yield "flow:expression-statement"
            case t.While() | t.ForRange() | t.ForEach():
                if node.orelse:
                    yield "flow:loop-else"
                if isinstance(node, t.ForRange) and len(node.args) == 3:
                    yield "flow:range-step"
                if isinstance(node, t.ForEach) and isinstance(array := self._type(node.array), ArrayType):
                    yield f"load:{array.dtype}" if array.rank == 1 else "array:row"

    def _assignment(self, target: t.Expr, value: t.Expr) -> Iterator[str]:
        if isinstance(target, t.TupleOf) and isinstance(value, t.TupleOf):
            for pair in zip(target.elements, value.elements, strict=False):
                yield from self._assignment(*pair)
            return
        if isinstance(target, t.Index):
            self._stored.add(id(target))
            yield f"store:{self._scalar(target)}"
        if isinstance(self._type(value), ArrayType) and not isinstance(value, t.ArrayDisplay | t.ArrayRepeat):
            yield "array:view"
        yield from self._conversion(value, self._scalar(target))

    def _operation(self, op: str, dtype: DType | None, left: t.Expr, right: t.Expr) -> Iterator[str]:
        name = OPERATION_NAMES[op]
        yield f"op:{name}:{dtype or 'mixed'}"
        for side, operand in (("left", left), ("right", right)) if dtype else ():
            value = literal_value(operand.value if isinstance(operand, t.Cast) else operand)
            if dtype and value is not None:
                yield f"const:{name}:{dtype}:{side}:{constant_class(value, dtype)}"
            elif side == "left" or op not in t.SHIFTS:
                yield from self._conversion(operand, dtype)

    def _promoted(self, operands: Sequence[t.Expr], dtype: DType | None) -> Iterator[str]:
        for operand in operands:
            yield from self._conversion(operand, dtype)

    def _expression(self, node: t.Expr) -> Iterator[str]:
        dtype = self._scalar(node)
        if dtype:
            yield f"type:{dtype}"
        match node:
            case t.Binary(op, left, right):
                yield from self._operation(op, dtype, left, right)
            case t.Compare(ops, operands):
                if len(ops) > 1:
                    yield "flow:chain"
                for op, (left, right) in zip(ops, pairwise(operands), strict=True):
                    first, second = self._scalar(left), self._scalar(right)
                    yield from self._operation(op, first and second and promote(first, second), left, right)
            case t.Unary(op, operand):
                yield f"op:{UNARY_NAMES[op]}:{dtype}"
            case t.Cast(target, value):
                yield from self._conversion(value, target)
            case t.Conditional(_, then, otherwise):
                yield from self._promoted((then, otherwise), dtype)
            case t.Logical(_, operands):
                yield from self._promoted(operands, dtype)
            case t.Builtin("min" | "max" as name, operands):
                yield f"op:{name}:{dtype}"
                yield from self._promoted(operands, dtype)
            case t.Builtin("abs", (operand,)):
                yield f"op:abs:{self._scalar(operand)}"
            case t.Builtin("round" as name, (operand,)) | t.MathCall(name, (operand,)):
                yield f"math:{name}:{self._scalar(operand)}"
            case t.MathCall(name):
                yield f"math:{name}:{dtype}"
            case t.MakeComplex():
                yield f"op:complex:{dtype}"
            case t.Attribute(value, name):
                yield "array:shape" if name == "ndim" else f"op:{name}:{self._scalar(value)}"
            case t.Index():
                yield from self._index(node, dtype)
            case t.Call():
                yield from self._call(node)

    def _index(self, node: t.Index, dtype: DType | None) -> Iterator[str]:
        if id(node) not in self._stored:
            yield f"load:{dtype}" if dtype else "array:row"
        if len(node.indices) > 1:
            yield "array:tuple-index"
        if any(isinstance(value := literal_value(index), int) and value < 0 for index in node.indices):
            yield "array:negative-index"

    def _call(self, node: t.Call) -> Iterator[str]:
        callee = self._checked.functions[node.function]
        self.callees.add(callee.name)
        yield "call:helper" if callee.kind == "plain" else "call:kernel"
        if any(isinstance(param.type, ArrayType) for param in callee.params):
            yield "call:view"
        for param, argument in zip(callee.params, node.args, strict=False):
            yield from self._conversion(argument, param.type)


def _element(kind: Type | None) -> DType | None:
    return kind.dtype if isinstance(kind, ArrayType) else kind


def layout_features(call: Input, function: t.Function) -> set[str]:
    operands = call.arguments + call.outputs
    found = {layout for operand in operands if operand.shape for layout in _operand_layouts(operand)}
    if len({operand.buffer for operand in operands}) < len(operands):
        found.add("overlap")
    if function.kind != "plain":
        cores = function.layout.inputs + function.layout.outputs if function.layout else ((),) * len(operands)
        outer = {item.shape[: len(item.shape) - len(core)] for item, core in zip(operands, cores, strict=False)}
        found |= {"broadcast"} if len(outer) > 1 else set()
    return {f"layout:{layout}" for layout in found}


def _operand_layouts(operand: Operand) -> Iterator[str]:
    size = operand.dtype.size
    if 0 in operand.shape:
        yield "empty"
        return
    if operand.offset % size or any(stride % size for stride in operand.strides):
        yield "unaligned"
    if operand.offset == 0 and operand.strides == c_strides(operand.dtype, operand.shape):
        return
    axes = [(stride, extent) for stride, extent in zip(operand.strides, operand.shape, strict=True) if extent > 1]
    moving = [abs(stride) for stride, _ in axes if stride]
    start, end = operand.span()
    if any(stride < 0 for stride, _ in axes):
        yield "reversed"
    if len(moving) < len(axes):
        yield "broadcast"
    if moving != sorted(moving, reverse=True):
        yield "fortran"
    if end - start > size * math.prod(extent for stride, extent in axes if stride):
        yield "stepped"
    if start >= size:
        yield "offset"
