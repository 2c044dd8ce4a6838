"""Rewrites a generated program so that it lacks some features. Most repairs keep its results, but not all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from typing import Any

from ...oracles import tree as t
from ...oracles.checker import Checked, Instance
from ...oracles.dtypes import FLOAT64, INT64, UINT64, ArrayType, DType
from ...oracles.mathnames import TO_INTEGER
from ...oracles.promotion import casts, literal_value
from ..features import Site, promoted_operands
from ..features.bindings import leaking_locals
from ..features.vocabulary import Array, Family, Feature, Flow, Rule
from ..reduction.names import awkward_names, renamed_everywhere, unused_names
from ..traits import is_risky
from .constants import literal

_PROMOTIONS = (Rule.MIXED_OPERANDS, Rule.MIXED_SIGN_COMPARISON, Rule.MIXED_SIGN_ARITHMETIC, Rule.UNSIGNED_LITERAL)
_CONSTANTS = {"pi": "PI", "e": "E", "tau": "SQRT2", "inf": "INF", "nan": "NAN"}


def repaired(checked: Checked, offending: Iterable[Site]) -> t.Program:
    """Rewrites each offending node to remove one feature. The result may be invalid, or have such features again."""
    features: defaultdict[int, list[Feature]] = defaultdict(list)
    for node, feature in offending:
        features[id(node)].append(feature)
    # A trait is the more exact description, and has the gentler repair.
    chosen = {
        key: min(own, key=lambda each: (each.family is not Family.RULE, each.text)) for key, own in features.items()
    }
    program, names = checked.program, unused_names(checked.program, "r")
    top_level = _Repairer(checked.top_level, chosen, names)
    functions = (_Repairer(checked.entries[item.name], chosen, names).visit(item) for item in program.functions)
    style = replace(program.style, qualified_math=False) if id(program) in chosen else program.style
    result = t.Program(tuple(functions), tuple(map(top_level.visit, program.constants)), style)
    return _with_ordinary_names(result, names, {feature for own in features.values() for feature in own})


def _with_ordinary_names(program: t.Program, fresh: Iterator[str], features: set[Feature]) -> t.Program:
    functions = {function.name for function in program.functions}
    unwanted = [
        name
        for name in awkward_names(program)
        if (Rule.AWKWARD_NAME_FUNCTION if name in functions else Rule.AWKWARD_NAME_VARIABLE) in features
    ]
    return renamed_everywhere(program, {name: "_" * name.startswith("_") + next(fresh) for name in unwanted})


class _Repairer:
    def __init__(self, instance: Instance, features: dict[int, Feature], names: Iterator[str]) -> None:
        self._instance = instance
        self._features = features
        self._scalar = instance.scalar_type
        self._names = names

    def visit(self, old: t.Node) -> Any:
        """The node with its repairs. A repair gets the old node too, since types are keyed on its identity."""
        new = t.map_children(old, self.visit)
        feature = self._features.get(id(old))
        if not feature:
            return new
        if feature in _PROMOTIONS:
            return self._with_one_type(old, new)
        if feature is Rule.SLICE_CONVERSION:
            return t.map_children(new, lambda part: t.Cast(INT64, part))
        if isinstance(old, t.Expr):
            return self._expression(feature, old, new)
        return self._statement(feature, old, new) if isinstance(old, t.Stmt) else self._definition(feature, old, new)

    def _cast(self, dtype: DType, old: t.Node, new: t.Expr) -> t.Expr:
        return new if self._scalar(old) is dtype else t.Cast(dtype, new)

    def _placeholder(self, dtype: DType) -> t.Expr:
        params = self._instance.function.params if self._instance.function else ()
        return next((t.Name(param.name) for param in params if param.type is dtype), literal(1, dtype))

    def _definition(self, feature: Feature, old: t.Node, new: Any) -> t.Node:
        match feature, old:
            case Rule.BOUND_IN_BLOCK, t.Function():
                types = ((name, self._instance.locals[name]) for name in leaking_locals(old))
                starts = (t.Assign((t.Name(n),), literal(0, kind)) for n, kind in types if isinstance(kind, DType))
                return replace(new, body=(*starts, *new.body))
            case Rule.PARAMETER_KIND, _:
                return replace(new, params=tuple(replace(param, kind="either") for param in new.params))
            case Rule.COMPUTED_CONSTANT, t.Constant(_, value, annotated) if dtype := annotated or self._scalar(value):
                number = literal_value(value.value if isinstance(value, t.Cast) else value)
                is_kept = (
                    number is not None and isinstance(dtype, DType) and isinstance(number, float) == dtype.is_float
                )
                return replace(new, value=t.Literal(number if is_kept and number is not None else True), type=dtype)
        return new

    def _with_one_type(self, old: t.Node, new: Any) -> t.Node:
        operands = promoted_operands(old)
        if not operands:
            return t.Cast(UINT64, new)
        own = None if isinstance(old, t.Compare | t.Stmt) else self._scalar(old)
        dtype = own or max(filter(None, map(self._scalar, operands)), key=lambda each: each.level)
        cast = tuple(self._cast(dtype, *pair) for pair in zip(operands, promoted_operands(new), strict=True))
        match new:
            case t.Binary():
                return replace(new, left=cast[0], right=cast[1])
            case t.AugAssign():
                return replace(new, value=cast[1])
            case t.Conditional():
                return replace(new, then=cast[0], otherwise=cast[1])
        return replace(new, **{"args" if isinstance(new, t.Builtin) else "operands": cast})

    def _expression(self, feature: Feature, old: t.Expr, new: Any) -> t.Expr:
        dtype = self._scalar(old)
        match feature, new:
            case Rule.NON_FINITE_LITERAL | Rule.NON_FINITE_CONSTANT, _:
                return t.Literal(2.5j if dtype and dtype.is_complex else 1e30)
            case Rule.MATH_MODULE, t.MathConstant(name):
                return t.MathConstant(_CONSTANTS[name])
            case Rule.MATH_MODULE, t.MathCall(name, args) if name in TO_INTEGER:
                return t.Cast(INT64, args[0] if name == "trunc" else t.MathCall(name, args))
            case Rule.MATH_MODULE, t.MathCall(name, args):
                return t.MathCall(name, args)
            case Rule.INTEGER_MATH, t.MathCall(_, args):
                return replace(new, args=tuple(t.Cast(FLOAT64, arg) for arg in args))
            case Rule.BOOL_ARITHMETIC, _:
                return t.map_children(new, lambda operand: t.Cast(INT64, operand))
            case Rule.LAZY_ARM, t.Conditional(test, then, otherwise) if dtype:
                arms = (self._placeholder(dtype) if is_risky(arm) else arm for arm in (then, otherwise))
                return t.Conditional(test, *arms)
            case Rule.SHORT_CIRCUIT, t.Logical(op, (first, *later)):
                spare = self._placeholder(dtype) if dtype else t.Literal(op == "and")
                return t.Logical(op, (first, *(spare if is_risky(operand) else operand for operand in later)))
            case Rule.LOGICAL_VALUE | Flow.SHORT_CIRCUIT, t.Logical(op, operands):
                return reduce(lambda a, b: t.Conditional(a, *((b, a) if op == "and" else (a, b))), operands)
            case Rule.LAZY_LINK | Flow.CHAIN, t.Compare(ops, operands):
                links = (t.Compare((op,), operands[n : n + 2]) for n, op in enumerate(ops))
                return t.Logical("and", tuple(links))
            case _, t.Builtin("min" | "max" as name, args) if feature.family is Family.OP:
                op = "<" if name == "min" else ">"
                return reduce(lambda a, b: t.Conditional(t.Compare((op,), (b, a)), b, a), args)
            case Array.SHAPE, t.Extent(array, t.Literal(int(axis))) if axis >= 0:
                return t.Builtin("len", (reduce(lambda row, _: t.Index(row, (t.Literal(0),)), range(axis), array),))
            case Array.TUPLE_INDEX, t.Index(array, indices):
                return reduce(lambda row, index: t.Index(row, (index,)), indices, array)
            case Array.NEGATIVE_INDEX, t.Index(array, indices):
                return t.Index(array, tuple(t.Literal(0) if literal_value(index) else index for index in indices))
            # These two leave a view that is no shorter, so that its indices stay in range.
            case Array.SLICE, t.Slice(array, indices) if all(isinstance(index, t.Span) for index in indices):
                return array
            case Array.SLICE_STEP, t.Slice(array, indices):
                return t.Slice(array, tuple(t.Span() if getattr(index, "step", None) else index for index in indices))
            case _, t.Conditional(_, then) if not dtype:
                return then
        return self._part_of(dtype, feature, old, new) if dtype else new

    def _part_of(self, dtype: DType, feature: Feature, old: t.Expr, new: t.Expr) -> t.Expr:
        parts = [] if isinstance(old, t.Index | t.Extent) else list(zip(t.children(old), t.children(new), strict=True))
        for before, after in sorted(parts, key=lambda pair: self._scalar(pair[0]) is not dtype):
            source = self._scalar(before)
            may_cast = source and casts(source, dtype) and feature.family is not Family.CAST
            if isinstance(after, t.Expr) and (source is dtype or may_cast):
                return self._cast(dtype, before, after)
        return self._placeholder(dtype)

    def _statement(self, feature: Feature, old: t.Stmt, new: Any) -> t.Stmt | t.Block:
        match feature, new:
            case Rule.FOR_ELSE | Rule.WHILE_ELSE | Flow.LOOP_ELSE, _:
                return replace(new, orelse=())
            case Rule.LOOP_VARIABLE_AFTER | Rule.LOOP_VARIABLE_ASSIGNED, t.ForRange(name, _, body):
                counter = next(self._names)
                return replace(new, name=counter, body=(t.Assign((t.Name(name),), t.Name(counter)), *body))
            case Rule.RANGE_READ_ONCE, t.ForRange(_, args):
                kept = tuple(t.Name(next(self._names)) if literal_value(arg) is None else arg for arg in args)
                copies = (t.Assign((name,), arg) for name, arg in zip(kept, args, strict=True) if name is not arg)
                return (*copies, replace(new, args=kept))
            case Rule.RANGE_CONVERSION, t.ForRange(_, args):
                return replace(new, args=tuple(t.Cast(INT64, arg) for arg in args))
            case Rule.RANGE_DOWN | Rule.RANGE_LIMIT | Flow.RANGE_STEP, t.ForRange(_, args):
                return replace(new, args=_plain_range(*args))
            case Rule.BARE_ANNOTATION, t.Declare(_, DType() as dtype):
                return replace(new, value=literal(0, dtype))
            case Flow.AUGMENTED | Rule.INDEX_ONCE, t.AugAssign(target, op, value):
                return t.Assign((target,), t.Binary(op, target, value))
            case Rule.STORE_CONVERSION, t.AugAssign(_, op) if op != "/" and isinstance(old, t.AugAssign):
                return replace(new, value=t.Cast(self._scalar(old.target) or INT64, new.value))
            case _, t.AugAssign(_, op) if feature.family in (Family.OP, Family.CONST) and op != "+":
                return replace(new, op="+")
            case Rule.STORE_CONVERSION, t.Assign() if dtype := self._receiver(old):
                return replace(new, value=t.Cast(dtype, new.value))
            case _, t.Assign() | t.Declare() | t.Return() if feature.family is Family.CAST:
                return replace(new, value=self._placeholder(self._receiver(old) or INT64))
            case Flow.IF | Rule.NESTED_BLOCKS, t.If(_, body):
                return body
        return ()

    def _receiver(self, statement: t.Stmt) -> DType | None:
        match statement:
            case t.Assign((t.Name(name), *_)) | t.Declare(name):
                kind = self._instance.locals[name]
                return None if isinstance(kind, ArrayType) else kind
            case t.Assign((target, *_)):
                return self._scalar(target)
        return self._instance.function.returns if self._instance.function else None


def _plain_range(start: t.Expr, stop: t.Expr, step: t.Expr) -> tuple[t.Expr, ...]:
    """Arguments for a range with no step: the same values ascending where that is easy, or else a few values."""
    amount = literal_value(step)
    if amount == -1:
        return tuple(t.Binary("+", bound, t.Literal(1)) for bound in (stop, start))
    if isinstance(start, t.Name) or (isinstance(amount, int) and abs(amount) > 3):
        return (t.Literal(3),)
    return start, stop
