"""Rewrites a case so that it does without some constructs, and keeps as much as it can of everything else.

If a failure goes away with the construct of a listed fault, that fault accounts for it. The generator's repairs would
do, but they drop operands and bodies, and so would drop other faults too. They are left for what has no rewrite here.
The oracle judges the result afresh, so a rewrite that changes the meaning raises no false alarm.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from functools import reduce

import numpy as np

from ....generators import Steering
from ....generators.features import layout_features
from ....generators.features import vocabulary as feat
from ....generators.features.steering import Bans
from ....generators.programs.fitting import without
from ....generators.reduction.names import awkward_names, bound_names, renamed_everywhere, unused_names
from ....generators.reduction.numbers import constant
from ....generators.reduction.operands import array_at, assemble, with_array
from ....generators.traits import program_features, sites
from ....oracles import tree as t
from ....oracles.case import Case, Input
from ....oracles.checker import check, first_error
from ....oracles.dtypes import BOOL, INT64, DType
from ....oracles.elements import outer_shape
from ....oracles.promotion import literal_value
from ....oracles.reach import prune
from .constructs import PARTICULAR_FEATURES, any_of, kind_of_name

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_FAMILIES = (("+", "-", "*"), t.BITWISE, t.SHIFTS)


def routed_round(case: Case, unwanted: Collection[str], shunned: Collection[str], at_run_time: bool) -> Case:
    """The case with as few of the `unwanted` features as could be managed. No `shunned` operator is brought in."""
    program = prune(case.program, case.entry)
    # A repair may bring in a construct with a fault of its own, as when a chain of comparisons becomes an `and`.
    absent = PARTICULAR_FEATURES - program_features(program)
    bans = Bans(unwanted)
    rewritten = _Rewriter(program, bans, Bans([*unwanted, *shunned]), at_run_time).program()
    inputs = tuple(_laid_out(case.function, given, bans) for given in case.inputs)
    case = Case(program if first_error(rewritten) else rewritten, case.entry, inputs)
    avoided = absent.union(unwanted)
    repaired = repaired_case(case, any_of(avoided), Bans(avoided))
    return repaired or replace(case, program=_without_statements(case.program, case.entry, bans))


def repaired_case(case: Case, avoid: Steering, bans: Bans) -> Case | None:
    """Returns the case as the generator repairs it, with banned names changed. None if it still runs into `avoid`."""
    program, names = case.program, unused_names(case.program, "r")
    unusable = [name for name in awkward_names(program) if not all(map(bans.allows, _features_of(name, program)))]
    renaming = {name: "_" * name.startswith("_") + next(names) for name in unusable}
    entry = renaming.get(case.entry, case.entry)
    repaired = without(renamed_everywhere(program, renaming), entry, avoid, bans)
    return repaired and Case(repaired[0], entry, case.inputs)


def _without_statements(program: t.Program, entry: str, bans: Bans) -> t.Program:
    """The last resort: drops each statement that has a banned feature, and those that use a variable which it made."""
    checked = check(t.transform(program, replace))
    banned = {id(node) for node, feature in sites(checked) if not bans.allows(feature)}

    def shortened(function: t.Function) -> t.Function:
        kept, lost = {param.name for param in function.params}, set[str]()

        def visit(node: t.Node) -> t.Node | t.Block:
            if not isinstance(node, t.Stmt):
                return node
            own = [node, *(part for child in t.children(node) if isinstance(child, t.Expr) for part in t.walk(child))]
            if any(id(part) in banned or (isinstance(part, t.Name) and part.name in lost) for part in own):
                lost.update(set(bound_names(node)) - kept)
                return ()
            new = t.map_children(node, visit)
            kept.update(bound_names(new))
            return new

        new = t.map_children(function, visit)
        if new is function or function.returns is None:
            return new
        return replace(new, body=(*new.body, t.Return(constant(function.returns, 0))))

    shorter = prune(replace(checked.program, functions=tuple(map(shortened, checked.program.functions))), entry)
    return program if first_error(shorter) else shorter


def _features_of(name: str, program: t.Program) -> tuple[str, str]:
    is_function = any(function.name == name for function in program.functions)
    return kind_of_name(name), f"rule:awkward-name:{'function' if is_function else 'variable'}"


def spread_out(function: t.Function, given: Input) -> Input:
    """Returns the input with each of a ufunc's broadcast arguments expanded to the full outer shape."""
    if function.kind == "plain":
        return given
    outer = outer_shape(function, given)
    cores = function.layout.inputs if function.layout else ((),) * len(given.arguments)
    for position, (operand, core) in enumerate(zip(given.arguments, cores, strict=True)):
        if (shape := outer + operand.shape[len(operand.shape) - len(core) :]) != operand.shape:
            given = with_array(given, position, np.broadcast_to(array_at(given, position), shape).copy())
    return given


def _laid_out(function: t.Function, given: Input, bans: Bans) -> Input:
    """Returns the input without banned layouts. Only the operands that have one are copied; the rest keep theirs."""
    if not bans.allows(feat.Layout.OVERLAP):
        apart = [replace(operand, buffer=number) for number, operand in enumerate(given.operands)]
        buffers = [given.buffers[operand.buffer] for operand in given.operands]
        given = assemble(buffers, apart, len(given.arguments), given.launch)
    if not bans.allows(feat.Layout.BROADCAST):
        given = spread_out(function, given)
    as_plain = replace(function, kind="plain")
    for position, operand in enumerate(given.operands):
        if not all(map(bans.allows, layout_features(Input((), (operand,)), as_plain) if operand.shape else ())):
            given = with_array(given, position, np.ascontiguousarray(array_at(given, position)))
    return given


class _Rewriter:
    def __init__(self, program: t.Program, unwanted: Bans, banned: Bans, at_run_time: bool) -> None:
        # Sites name nodes by identity, and a tree may hold one object in several places.
        self._checked = check(t.transform(program, replace))
        instances = (self._checked.top_level, *self._checked.entries.values())
        self._types = {key: kind for instance in instances for key, kind in instance.types.items()}
        self._found = {id(node): feature for node, feature in sites(self._checked) if not unwanted.allows(feature)}
        self._unwanted, self._banned, self._at_run_time = unwanted, banned, at_run_time
        self._names = unused_names(program, "r")

    def program(self) -> t.Program:
        return self._visit(self._checked.program)  # pyright: ignore[reportReturnType]

    def _visit(self, old: t.Node) -> t.Node | t.Block:
        new = t.map_children(old, self._visit)
        feature = self._found.get(id(old))
        match new, feature:
            case t.Index(array, indices), _ if not self._unwanted.allows(feat.Array.NEGATIVE_INDEX):
                return self._from_the_start(array, indices)
            case t.Binary(_, left, right), feat.Typed(feat.Family.CONST, DType() as dtype, side=side):
                return t.Cast(dtype, right if side == "left" else left)
            case t.Binary() as binary, feat.Typed(feat.Family.OP, DType() as dtype):
                is_converted = all(self._types.get(id(operand)) is not dtype for operand in t.children(old))
                return t.Cast(dtype, self._binary(binary, dtype)) if is_converted else self._binary(binary, dtype)
            case t.AugAssign(target, op, value), feat.Typed(feat.Family.OP, dtype):
                return t.Assign((target,), self._binary(t.Binary(op, target, value), dtype))
            case t.Compare((op,), (left, right)), feat.Typed(feat.Family.OP, dtype):
                return self._comparison(op, left, right, dtype)
            case t.Logical(_, operands), feat.Flow.SHORT_CIRCUIT if not self._at_run_time:
                # The repair is a conditional expression, which a compiler lowers in much the same way.
                return reduce(lambda left, right: t.Compare(("!=",), (left, right)), operands)
            case t.ForRange() as loop, feat.Flow.FOR_RANGE | feat.Flow.RANGE_STEP:
                return self._as_while(loop)
            case t.While(test, body, orelse), feat.Flow.WHILE:
                leave = t.If(t.Unary("not", test), (*orelse, t.Break()))
                return t.ForRange(next(self._names), (t.Literal(2**62),), (leave, *body))
            case t.If() as branch, feat.Flow.IF if not t.contains(branch, t.Break, t.Continue):
                return self._as_loops(branch)
        return new

    def _allows(self, dtype: DType | feat.NoDType, *operators: str) -> bool:
        return all(self._banned.allows(feat.op(t.OPERATION_NAMES.get(op, op), dtype)) for op in operators)

    def _binary(self, node: t.Binary, dtype: DType | feat.NoDType) -> t.Expr:
        """Swaps in an allowed operator. `+` and `-` keep their value, so that indices stay in range and loops end."""
        op, left, right = node.op, node.left, node.right
        if op in "+-" and self._allows(dtype, other := "+-".replace(op, ""), "neg"):
            return t.Binary(other, left, t.Unary("-", right))
        family = next((family for family in _FAMILIES if op in family), ())
        other = next((other for other in (*family, *_FAMILIES[0]) if self._allows(dtype, other)), op)
        return replace(node, op=other)

    def _comparison(self, op: str, left: t.Expr, right: t.Expr, dtype: DType | feat.NoDType) -> t.Expr:
        if op in _MIRRORED and self._allows(dtype, _MIRRORED[op]):
            return t.Compare((_MIRRORED[op],), (right, left))
        opposite = {"==": "!=", "!=": "=="}.get(op)
        if opposite and self._allows(dtype, opposite):
            return t.Unary("not", t.Compare((opposite,), (left, right)))
        return t.Compare((next((other for other in t.COMPARISONS if self._allows(dtype, other)), op),), (left, right))

    def _from_the_start(self, array: t.Expr, indices: tuple[t.Expr, ...]) -> t.Expr:
        def counted(axis: int, index: t.Expr) -> t.Expr:
            length = t.Extent(array, t.Literal(axis)) if axis else t.Builtin("len", (array,))
            if isinstance(value := literal_value(index), int):
                return t.Binary("+", length, index) if value < 0 else index
            index = t.Cast(INT64, index)
            return t.Conditional(t.Compare(("<",), (index, t.Literal(0))), t.Binary("+", index, length), index)

        return t.Index(array, tuple(counted(axis, index) for axis, index in enumerate(indices)))

    def _as_while(self, loop: t.ForRange) -> t.Stmt | t.Block:
        start, stop, step = (*(t.Literal(0),) * (len(loop.args) == 1), *loop.args, t.Literal(1))[:3]
        if not isinstance(amount := literal_value(step), int):
            return loop
        counter, end = t.Name(next(self._names)), t.Name(next(self._names))
        advance = t.Assign((t.Name(loop.name),), counter), t.Assign((counter,), t.Binary("+", counter, step))
        test = t.Compare(("<" if amount > 0 else ">",), (counter, end))
        bounds = t.Assign((counter,), t.Cast(INT64, start)), t.Assign((end,), t.Cast(INT64, stop))
        return *bounds, t.While(test, (*advance, *loop.body), loop.orelse)

    def _as_loops(self, branch: t.If) -> t.Stmt:
        """Rewrites an `if` as a `while` that runs its body at most once, and otherwise its `else`."""
        return t.While(t.Cast(BOOL, branch.test), (*branch.body, t.Break()), branch.orelse)
