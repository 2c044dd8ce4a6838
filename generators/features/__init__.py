"""Finds the features of a program and of its inputs. `vocabulary` has them all."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import pairwise, repeat

from ...oracles import tree as t
from ...oracles.case import Case, Input, Operand, c_strides
from ...oracles.checker import Checked, Instance, check
from ...oracles.dtypes import SMALLEST_NORMAL, UINT64, ArrayType, DType, Type, element_type
from ...oracles.elements import outer_ranks
from ...oracles.gpunames import SUBGROUP_OPERATIONS
from ...oracles.promotion import binary_type, literal_value, promote
from . import vocabulary as feat
from .workgroups import launch_features, placement_features

# A feature, and the node that has it.
Site = tuple[t.Node, feat.Feature]

# Features that a kind of node has whatever is in it.
_BY_NODE: dict[type, feat.Feature] = {
    t.If: feat.Flow.IF,
    t.While: feat.Flow.WHILE,
    t.ForRange: feat.Flow.FOR_RANGE,
    t.ForEach: feat.Flow.FOR_EACH,
    t.Break: feat.Flow.BREAK,
    t.Continue: feat.Flow.CONTINUE,
    t.Assert: feat.Flow.ASSERT,
    t.AugAssign: feat.Flow.AUGMENTED,
    t.TupleOf: feat.Flow.TUPLE_ASSIGNMENT,
    t.Conditional: feat.Flow.CONDITIONAL,
    t.Logical: feat.Flow.SHORT_CIRCUIT,
    t.Walrus: feat.Flow.WALRUS,
    t.Keyword: feat.Call.KEYWORD,
    t.Slice: feat.Array.SLICE,
    t.Extent: feat.Array.SHAPE,
    t.ArrayDisplay: feat.Array.LOCAL,
    t.ArrayRepeat: feat.Array.LOCAL,
    t.Print: feat.Gpu.PRINT,
}

_NEW_ARRAYS = (t.ArrayDisplay, t.ArrayRepeat, t.Shared)


def constant_class(value: float | complex, dtype: DType) -> str:
    if isinstance(value, complex):
        return "other"
    if not math.isfinite(value):
        return "nan" if math.isnan(value) else "inf"
    if value in (0, 1, -1):
        return {1: "one", -1: "minus-one"}.get(int(value)) or ("negzero" if math.copysign(1, value) < 0 else "zero")
    if dtype.level > 1 and abs(value) < SMALLEST_NORMAL[dtype.part]:
        return "subnormal"
    if dtype.is_integer and value in (dtype.min, dtype.max):
        return "limit"
    return "power-of-two" if value > 0 and value == 2.0 ** (math.frexp(value)[1] - 1) else "other"


def features(program: t.Program) -> frozenset[str]:
    """The features of a valid program. Its `kind` is that of each function that no other calls."""
    return texts(located_features(check(program)))


def texts(sites: Iterable[Site]) -> frozenset[str]:
    return frozenset(feature.text for _, feature in sites)


def located_features(checked: Checked) -> Iterator[Site]:
    program = checked.program
    callees: dict[str, set[str]] = {}
    for constant in program.constants:
        yield constant, feat.Flow.CONSTANT
        yield from _Reader(checked, checked.top_level).all(constant.value)
    for function in program.functions:
        reader = _Reader(checked, checked.entries[function.name])
        yield from reader.function(function)
        callees[function.name] = reader.callees
    called = {callee for name, names in callees.items() for callee in names if callee != name}
    for function in program.functions:
        if function.name not in called:
            yield function, feat.Kind(function.kind)
        if function.name in _reached(callees, function.name):
            yield function, feat.Call.RECURSIVE
    if any(function.kind == "workgroup" for function in program.functions):
        yield from placement_features(program)


def case_features(case: Case) -> frozenset[str]:
    """The features of the program, and the layouts of its inputs."""
    return features(case.program).union(*(layout_features(call, case.function) for call in case.inputs))


def promoted_operands(node: t.Node) -> tuple[t.Expr, ...]:
    match node:
        case t.Binary(op, left, right) | t.AugAssign(left, op, right) if op not in t.SHIFTS:
            return left, right
        case t.Compare(_, operands) | t.Logical(_, operands) | t.Builtin("min" | "max", operands):
            return operands
        case t.Conditional(_, then, otherwise):
            return then, otherwise
    return ()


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
            yield param, feat.of_type(element_type(param.type))
            if param.default is not None:
                yield param, feat.Call.DEFAULT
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
            return (array := self._type(expr.array)) and element_type(array)
        return found if isinstance(found, DType) else None

    def _conversion(self, value: t.Expr, target: Type | None) -> Iterator[feat.Feature]:
        source = self._scalar(value)
        if source and isinstance(target, DType):
            yield feat.of_type(target)
            if source is not target and not isinstance(value, t.Literal):
                yield feat.cast(source, target)

    def _statement(self, node: t.Stmt) -> Iterator[feat.Feature]:
        match node:
            case t.Assign(targets, value):
                if len(targets) > 1:
                    yield feat.Flow.CHAINED_ASSIGNMENT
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
                    yield feat.store(left)
            case t.Return(value):
                if node is not self._last:
                    yield feat.Flow.EARLY_RETURN
                if value is not None:
                    yield from self._conversion(value, self._returns)
            case t.Evaluate(value) if not isinstance(value, t.Call | t.Atomic | t.GpuCall):
                yield feat.Flow.EXPRESSION_STATEMENT
            case t.Print(args):
                yield from (feat.printed(self._scalar(arg)) for arg in args if isinstance(arg, t.Expr))
            case t.While() | t.ForRange() | t.ForEach():
                if node.orelse:
                    yield feat.Flow.LOOP_ELSE
                if isinstance(node, t.ForRange) and len(node.args) == 3:
                    yield feat.Flow.RANGE_STEP
                if isinstance(node, t.ForEach) and isinstance(array := self._type(node.array), ArrayType):
                    yield feat.load(array.dtype) if array.rank == 1 else feat.Array.ROW

    def _assignment(self, target: t.Expr, value: t.Expr) -> Iterator[feat.Feature]:
        if isinstance(target, t.TupleOf) and isinstance(value, t.TupleOf):
            for pair in zip(target.elements, value.elements, strict=False):
                yield from self._assignment(*pair)
            return
        if isinstance(target, t.Index):
            self._stored.add(id(target))
            yield feat.store(self._scalar(target))
        if isinstance(self._type(value), ArrayType) and not isinstance(value, _NEW_ARRAYS):
            yield feat.Array.VIEW
        yield from self._conversion(value, self._scalar(target))

    def _operation(self, op: str, dtype: DType | None, left: t.Expr, right: t.Expr) -> Iterator[feat.Feature]:
        yield feat.binary(op, dtype)
        for side, operand in (("left", left), ("right", right)) if dtype else ():
            value = literal_value(operand.value if isinstance(operand, t.Cast) else operand)
            if dtype and value is not None:
                yield feat.const(op, dtype, side, constant_class(value, dtype))
            elif side == "left" or op not in t.SHIFTS:
                yield from self._conversion(operand, dtype)

    def _expression(self, node: t.Expr) -> Iterator[feat.Feature]:
        dtype = self._scalar(node)
        if dtype:
            yield feat.of_type(dtype)
        match node:
            case t.Binary(op, left, right):
                yield from self._operation(op, dtype, left, right)
            case t.Compare(ops, operands):
                if len(ops) > 1:
                    yield feat.Flow.CHAIN
                for op, (left, right) in zip(ops, pairwise(operands), strict=True):
                    first, second = self._scalar(left), self._scalar(right)
                    yield from self._operation(op, first and second and promote(first, second), left, right)
            case t.Unary(op):
                yield feat.op(t.UNARY_NAMES[op], dtype)
            case t.Cast(target, value):
                yield from self._conversion(value, target)
            case t.Conditional() | t.Logical() | t.Builtin("min" | "max"):
                if isinstance(node, t.Builtin):
                    yield feat.op(node.name, dtype)
                for operand in promoted_operands(node):
                    yield from self._conversion(operand, dtype)
            case t.Builtin("abs", (operand,)):
                yield feat.op("abs", self._scalar(operand))
            case t.Builtin("round" as name, (operand,)) | t.MathCall(name, (operand,)):
                yield feat.math(name, self._scalar(operand))
            case t.MathCall(name):
                yield feat.math(name, dtype)
            case t.MakeComplex():
                yield feat.op("complex", dtype)
            case t.Attribute(value, name):
                yield feat.Array.SHAPE if name == "ndim" else feat.op(name, self._scalar(value))
            case t.Index() | t.Slice():
                yield from self._index(node, dtype)
            case t.Call():
                yield from self._call(node)
            case t.Shared(element):
                yield from (feat.shared(element), feat.of_type(element))
            case t.Atomic(op, _, _, args):
                yield feat.atomic(op, dtype)
                for argument in args:
                    yield from self._conversion(argument, dtype)
            case t.GpuCall(name, args):
                yield feat.subgroup(name, self._scalar(args[0])) if name in SUBGROUP_OPERATIONS else feat.gpu(name)

    def _index(self, node: t.Index | t.Slice, dtype: DType | None) -> Iterator[feat.Feature]:
        if isinstance(node, t.Index) and id(node) not in self._stored:
            yield feat.load(dtype) if dtype else feat.Array.ROW
        if any(isinstance(index, t.Span) and index.step for index in node.indices):
            yield feat.Array.SLICE_STEP
        if len(node.indices) > 1:
            yield feat.Array.TUPLE_INDEX
        values = [literal_value(index) for index in node.indices if isinstance(index, t.Expr)]
        if any(isinstance(value, int) and value < 0 for value in values):
            yield feat.Array.NEGATIVE_INDEX

    def _call(self, node: t.Call) -> Iterator[feat.Feature]:
        callee = self._checked.functions[node.function]
        self.callees.add(callee.name)
        yield feat.Call.HELPER if callee.kind == "plain" else feat.Call.KERNEL
        if any(isinstance(param.type, ArrayType) for param in callee.params):
            yield feat.Call.VIEW
        for param, argument in zip(callee.params, node.args, strict=False):
            yield from self._conversion(argument, param.type)


def layout_features(call: Input, function: t.Function) -> set[str]:
    operands = call.operands
    found = {layout for operand in operands if operand.shape for layout in _ufunc_layouts(operand)}
    if len({operand.buffer for operand in operands}) < len(operands):
        found.add(feat.Layout.OVERLAP)
    if function.is_ufunc:
        ranks = zip(operands, outer_ranks(function, call), strict=False)
        if len({operand.shape[:rank] for operand, rank in ranks}) > 1:
            found.add(feat.Layout.BROADCAST)
    return {each.text for each in (*found, *(launch_features(call.launch) if call.launch else ()))}


def _ufunc_layouts(operand: Operand) -> Iterator[feat.Feature]:
    size = operand.dtype.size
    if 0 in operand.shape:
        yield feat.Layout.EMPTY
        return
    if operand.offset % size or any(stride % size for stride in operand.strides):
        yield feat.Layout.UNALIGNED
    if operand.offset == 0 and operand.strides == c_strides(operand.dtype, operand.shape):
        return
    axes = [(stride, extent) for stride, extent in zip(operand.strides, operand.shape, strict=True) if extent > 1]
    moving = [abs(stride) for stride, _ in axes if stride]
    start, end = operand.span()
    if any(stride < 0 for stride, _ in axes):
        yield feat.Layout.REVERSED
    if len(moving) < len(axes):
        yield feat.Layout.BROADCAST
    if moving != sorted(moving, reverse=True):
        yield feat.Layout.FORTRAN
    if end - start > size * math.prod(extent for stride, extent in axes if stride):
        yield feat.Layout.STEPPED
    if start >= size:
        yield feat.Layout.OFFSET
