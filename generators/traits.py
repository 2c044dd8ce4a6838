"""Finds traits, the features of the family `rule`: the places where a program depends on one rule of the language.

A plain feature says that a kernel has a `for` loop. A trait says that it reads the loop's variable afterwards, which a
compiler can get wrong on its own. Where a trait depends on values, it is there if they are not known.
"""

from __future__ import annotations

import cmath
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from ..oracles import tree as t
from ..oracles.checker import Checked, Instance, check
from ..oracles.checker.statements import unpack
from ..oracles.dtypes import BOOL, FLOAT64, INT64, UINT64, ArrayType, DType
from ..oracles.mathnames import CONSTANTS, TO_INTEGER
from ..oracles.nesting import deep_recursion
from ..oracles.promotion import literal_value
from ..oracles.reach import has_effects, names_in
from .features import Site, located_features, promoted_operands, texts
from .features import vocabulary as feat
from .features.bindings import assigned_in, leaking_locals, loops_read_after
from .features.vocabulary import Rule
from .names import is_awkward

# The values that each expression took in a run, by the identity of its node.
Seen = Mapping[int, Sequence[Any]]
_COMPOUND = (t.If, t.While, t.ForRange, t.ForEach)


@deep_recursion()
def program_features(program: t.Program) -> frozenset[str]:
    """The features of a valid program, with its traits."""
    return texts(sites(check(program)))


def sites(checked: Checked, seen: Seen | None = None) -> list[Site]:
    """Each feature and trait, with the node that has it. `param:Int8` is a scalar that comes from the caller."""
    program = checked.program
    found = list(located_features(checked))
    entries = [node for node, feature in found if isinstance(feature, feat.Kind) and isinstance(node, t.Function)]
    found += [
        (item, feat.param(item.type)) for entry in entries for item in entry.params if isinstance(item.type, DType)
    ]
    found += [(entry, Rule.OPEN_RANK) for entry in entries if _has_open_rank(entry, checked.entries[entry.name])]
    if program.style.qualified_math:
        found += [(program, Rule.QUALIFIED_MATH)]
    top_level = _Traits(checked.top_level, seen)
    for constant in program.constants:
        found += [(constant, rule) for rule in top_level.constant(constant)]
        found += top_level.below(constant)
    for function in program.functions:
        found += _Traits(checked.entries[function.name], seen).function(function)
    return found


def is_risky(root: t.Expr) -> bool:
    """Whether evaluating the expression when it should be skipped could have a visible effect."""
    return any(
        isinstance(node, t.Call | t.Walrus | t.Index | t.Slice)
        or (isinstance(node, t.Binary) and node.op in ("//", "%") and not _nonzero_literal(node.right))
        for node in t.walk(root)
    )


def _has_open_rank(function: t.Function, instance: Instance) -> bool:
    """Whether an array parameter has more than one axis, though neither annotation nor gufunc signature says so."""
    pairs = [(param.type, found) for param, found in zip(function.params, instance.params, strict=True)]
    ranks = [
        found.rank for stated, found in pairs if isinstance(found, ArrayType) and getattr(stated, "rank", 0) is None
    ]
    return not function.layout and any(rank != 1 for rank in ranks)


def _nonzero_literal(expr: t.Expr) -> bool:
    return bool(literal_value(expr.value if isinstance(expr, t.Cast) else expr))


class _Traits:
    def __init__(self, instance: Instance, seen: Seen | None) -> None:
        self._instance = instance
        self._scalar = instance.scalar_type
        self._seen = seen

    def function(self, function: t.Function) -> Iterator[Site]:
        if is_awkward(function.name):
            yield function, Rule.AWKWARD_NAME_FUNCTION
        if any(map(is_awkward, self._instance.local_names)):
            yield function, Rule.AWKWARD_NAME_VARIABLE
        if any(param.kind != "either" for param in function.params):
            yield function, Rule.PARAMETER_KIND
        if leaking_locals(function):
            yield function, Rule.BOUND_IN_BLOCK
        yield from ((loop, Rule.LOOP_VARIABLE_AFTER) for loop in loops_read_after(function))
        yield from self.below(function)

    def constant(self, constant: t.Constant) -> Iterator[Rule]:
        """Yields a constant's traits. It is `computed` unless plain Python arithmetic gives its value and type."""
        if is_awkward(constant.name):
            yield Rule.AWKWARD_NAME_VARIABLE
        plain = (t.Literal, t.Name, t.MathConstant, t.Unary, t.Binary)
        if not isinstance(constant.value, t.Literal) and not all(
            isinstance(node, plain) and self._scalar(node) in (INT64, FLOAT64, None) for node in t.walk(constant.value)
        ):
            yield Rule.COMPUTED_CONSTANT

    def below(self, parent: t.Node) -> Iterator[Site]:
        for node in t.children(parent):
            rules = self._statement(node) if isinstance(node, t.Stmt) else self._expression(node, parent)
            yield from ((node, rule) for rule in (*rules, *self._promotion(node)))
            if isinstance(node, t.Stmt):
                yield from ((walrus, Rule.OPERAND_ORDER) for walrus in _reordering_walruses(node))
            if isinstance(node, _COMPOUND) and isinstance(parent, _COMPOUND):
                yield node, Rule.NESTED_BLOCKS
            if isinstance(node, t.Index | t.Slice) and any(
                isinstance(index, t.Expr) and self._was_ever(index, lambda value: value < 0) for index in node.indices
            ):
                yield node, feat.Array.NEGATIVE_INDEX
            yield from self.below(node)

    def _is_array(self, node: t.Node) -> bool:
        return isinstance(self._instance.types.get(id(node)), ArrayType)

    def _was_ever(self, expr: t.Expr, test: Callable[[Any], bool]) -> bool:
        return self._seen is not None and any(map(test, self._seen.get(id(expr), ())))

    def _may_be(self, expr: t.Expr, test: Callable[[Any], bool]) -> bool:
        value = literal_value(expr)
        return test(value) if value is not None else self._seen is None or self._was_ever(expr, test)

    def _statement(self, node: t.Stmt) -> Iterator[Rule]:
        match node:
            case t.Declare(value=None):
                yield Rule.BARE_ANNOTATION
            case t.Assert(test) if has_effects(test):
                yield Rule.EFFECT_IN_ASSERT
            case t.While(orelse=(_, *_)):
                yield Rule.WHILE_ELSE
            case t.ForEach(orelse=(_, *_)):
                yield Rule.FOR_ELSE
            case t.ForRange():
                yield from self._range(node)
            case t.AugAssign(t.Index() as target):
                if has_effects(target):
                    yield Rule.INDEX_ONCE
                if self._instance.operator_types.get(id(node)) is not self._scalar(target):
                    yield Rule.STORE_CONVERSION
            case t.Assign(targets, value):
                stores = [(item, place) for item, places in unpack(targets, value) for place in places]
                if any(isinstance(to, t.Index) and self._scalar(item) is not self._scalar(to) for item, to in stores):
                    yield Rule.STORE_CONVERSION

    def _range(self, loop: t.ForRange) -> Iterator[Rule]:
        changed = set().union(*map(assigned_in, loop.body))
        if loop.orelse:
            yield Rule.FOR_ELSE
        if loop.name in changed:
            yield Rule.LOOP_VARIABLE_ASSIGNED
        if any(changed.intersection(names_in(arg)) for arg in loop.args):
            yield Rule.RANGE_READ_ONCE
        if any(self._scalar(arg) is not INT64 for arg in loop.args):
            yield Rule.RANGE_CONVERSION
        if len(loop.args) == 3 and self._may_be(loop.args[2], lambda step: step < 0):
            yield Rule.RANGE_DOWN
        if self._span_overflowed(loop.args) or (len(loop.args) == 3 and self._step_may_overflow(loop.args)):
            yield Rule.RANGE_LIMIT

    def _span_overflowed(self, args: tuple[t.Expr, ...]) -> bool:
        """Whether a range's `stop - start` overflowed Int64 in the recorded run. False if there is no run."""
        bounds = [(self._seen or {}).get(id(arg), ()) for arg in args[:2]]
        return len(bounds) == 2 and any(not INT64.min <= b - a <= INT64.max for a, b in zip(*bounds, strict=False))

    def _step_may_overflow(self, args: tuple[t.Expr, ...]) -> bool:
        """Whether a range may overflow Int64 when its step is added to its last value, or to `stop - start`."""
        if self._seen is None:
            stop = literal_value(args[1])
            is_near_the_limit = stop is not None and abs(stop) > INT64.max - 2**32
            return self._may_be(args[2], lambda step: abs(step) >= (2 if is_near_the_limit else 2**32))
        ranges = (range(*row) for row in zip(*(self._seen.get(id(arg), ()) for arg in args), strict=False) if row[2])
        ends = (end + each.step for each in ranges if each for end in (each[-1], each.stop - each.start))
        return any(not INT64.min <= end <= INT64.max for end in ends)

    def _may_skip(self, first: t.Expr, later: Sequence[t.Expr]) -> bool:
        """Whether short-circuiting may skip a later operand that `is_risky`."""

        def times(expr: t.Expr) -> int:
            return times(expr.operands[0]) if isinstance(expr, t.Logical) else len((self._seen or {}).get(id(expr), ()))

        return any(is_risky(expr) and (self._seen is None or times(expr) < times(first)) for expr in later)

    def _expression(self, node: t.Node, parent: t.Node) -> Iterator[Rule]:
        match node:
            case t.Literal(value):
                if not isinstance(value, int) and not cmath.isfinite(value):
                    yield Rule.NON_FINITE_LITERAL
                if self._scalar(node) is UINT64 and not _says_uint64(parent):
                    yield Rule.UNSIGNED_LITERAL
            case t.MathConstant(name, module):
                if not cmath.isfinite(CONSTANTS[module][name]):
                    yield Rule.NON_FINITE_CONSTANT
                if module == "math":
                    yield Rule.MATH_MODULE
            case t.MathCall(name, args, module):
                is_rounding = module == "math" and name in TO_INTEGER  # which leaves an integer as it is
                if not is_rounding and all((dtype := self._scalar(arg)) and not dtype.is_float for arg in args):
                    yield Rule.INTEGER_MATH
                if module == "math":
                    yield Rule.MATH_MODULE
            case t.Conditional(test, then, otherwise):
                if self._is_array(node):
                    yield Rule.ARRAY_CHOICE
                elif self._may_skip(test, (then, otherwise)):
                    yield Rule.LAZY_ARM
            case t.Logical(_, (first, *later)):
                if self._may_skip(first, later):
                    yield Rule.SHORT_CIRCUIT
                if self._scalar(node) not in (BOOL, None):
                    yield Rule.LOGICAL_VALUE
            case t.Compare(_, (first, _, *later)) if self._may_skip(first, later):
                yield Rule.LAZY_LINK
            case t.Binary() | t.Unary() | t.Builtin("abs") if self._scalar(node) is INT64:
                if all(self._scalar(operand) is BOOL for operand in t.children(node)):
                    yield Rule.BOOL_ARITHMETIC
            case t.Index() if self._is_array(node) and not isinstance(parent, t.Index | t.Slice | t.Builtin | t.Extent):
                yield Rule.ROW_VIEW
            case t.Span() if any(self._scalar(part) is not INT64 for part in t.children(node)):
                yield Rule.SLICE_CONVERSION

    def _promotion(self, node: t.Node) -> Iterator[Rule]:
        # Where only truth is asked for, `and` and `or` have no type and promote nothing.
        operands = promoted_operands(node) if isinstance(node, t.Stmt) or self._scalar(node) else ()
        dtypes = {dtype for operand in operands if (dtype := self._scalar(operand))}
        if len(dtypes) < 2:
            return
        yield Rule.MIXED_OPERANDS
        variable = {self._scalar(operand) for operand in operands if not _is_natural_number(operand)}
        if {dtype.kind for dtype in variable if dtype} >= {"i", "u"}:
            yield Rule.MIXED_SIGN_COMPARISON if isinstance(node, t.Compare) else Rule.MIXED_SIGN_ARITHMETIC
        elif UINT64 in dtypes and INT64 in dtypes and not isinstance(node, t.Compare):
            yield Rule.UNSIGNED_LITERAL


def _says_uint64(parent: t.Node) -> bool:
    """Whether the node is a UInt64 cast or constant, where a large literal keeps its bits even if read as Int64."""
    match parent:
        case t.Cast(dtype, _) | t.Constant(_, _, dtype):
            return dtype is UINT64
    return False


def _is_natural_number(expr: t.Expr) -> bool:
    return isinstance(expr, t.Literal) and type(expr.value) is int and 0 <= expr.value <= INT64.max


def _reordering_walruses(statement: t.Stmt) -> Iterator[t.Walrus]:
    """The walruses that assign to a name which the same statement also uses outside them."""
    nodes = [node for part in t.children(statement) if isinstance(part, t.Expr) for node in t.walk(part)]

    def uses(among: Sequence[t.Node], name: str) -> int:
        return sum(isinstance(node, t.Name | t.Walrus) and node.name == name for node in among)

    for node in nodes:
        if isinstance(node, t.Walrus) and uses(nodes, node.name) > uses(list(t.walk(node)), node.name):
            yield node
