"""Rewrites a function's body. Control flow is left as it is, for the compiler to give it its meaning."""

from __future__ import annotations

import typing
from collections.abc import Iterator
from dataclasses import replace

from ....oracles import tree as t
from ....oracles.checker import Instance
from ....oracles.checker.statements import stores, unpack
from ....oracles.dtypes import BOOL, INT64, ArrayType, DType, Type
from ..base import Unsupported
from .expressions import ExpressionWriter, has_effects
from .magnitudes import is_small
from .scope import Scope


class BodyWriter(ExpressionWriter):
    """`temporaries` are the variables that it has added, with their types."""

    def __init__(self, scope: Scope, instance: Instance) -> None:
        super().__init__(scope, instance)
        self.temporaries: dict[str, Type] = {}

    def _temporary(self, kind: Type) -> t.Name:
        name = self.scope.fresh("t")
        self.temporaries[name] = kind
        return t.Name(name)

    def block(self, block: t.Block) -> t.Block:
        return tuple([written for statement in block for written in self._statement(statement)])

    def _statement(self, statement: t.Stmt) -> Iterator[t.Stmt]:
        returns = typing.cast(t.Function, self.instance.function).returns
        match statement:
            case t.If(test, body, orelse) | t.While(test, body, orelse):
                yield replace(statement, test=self.truth(test), body=self.block(body), orelse=self.block(orelse))
            case t.ForRange():
                yield self._for_range(statement)
            case t.ForEach():
                yield self._for_each(statement)
            case t.Assign(targets, value):
                yield from self._assign(targets, value)
            case t.Declare(name, _, value) if value:
                yield from self._assign((t.Name(name),), value)
            case t.AugAssign():
                yield from self._update(statement)
            case t.Return(value) if value and returns:
                yield t.Return(self.converted(value, returns))
            case t.Return(value) if value:
                yield from (t.Evaluate(self.expr(value)), t.Return())
            case t.Assert(test):
                # A release build may drop an assert, with all that it does.
                yield (t.Evaluate if has_effects(test) else t.Assert)(self.truth(test))
            case t.Evaluate(value):
                yield t.Evaluate(self.expr(value))
            case t.Print():
                raise Unsupported("`print`, whose lines it is not known to put in order")
            case t.Return() | t.Break() | t.Continue():
                yield statement

    def _for_range(self, loop: t.ForRange) -> t.Stmt:
        counter = self.idiom.count_type
        if counter is not INT64 and not all(is_small(arg, self.instance) for arg in loop.args):
            raise Unsupported(f"a `range` whose arguments may not fit in {counter}")
        variable, opening = self._loop_variable(loop.name, counter)
        bounds = tuple([self._bound(arg) for arg in loop.args])
        return t.ForRange(variable, bounds, opening + self.block(loop.body), self.block(loop.orelse))

    def _bound(self, arg: t.Expr) -> t.Expr:
        match arg:
            case t.Extent() | t.Builtin("len"):
                return self.extent(arg)
            case t.Literal(int(value)) if self.idiom.count_type is not INT64:
                return t.Literal(int(value))
        return self.converted(arg, self.idiom.count_type)

    def _for_each(self, loop: t.ForEach) -> t.Stmt:
        variable, opening = self._loop_variable(loop.name, typing.cast(ArrayType, self.type(loop.array)).dtype)
        return t.ForEach(variable, self.expr(loop.array), opening + self.block(loop.body), self.block(loop.orelse))

    def _loop_variable(self, name: str, element: DType) -> tuple[str, t.Block]:
        """Returns the variable that a loop sets to an `element`, and what converts it if `name` has another type."""
        variable, wanted = self.scope.name(name), self.instance.locals[name]
        if not isinstance(wanted, DType) or wanted is element:
            return variable, ()
        item = self._temporary(element)
        return item.name, (t.Assign((t.Name(variable),), self.convert(item, element, wanted)),)

    def _assign(self, targets: tuple[t.Expr, ...], value: t.Expr) -> Iterator[t.Stmt]:
        pairs = unpack(targets, value)
        if all(len({self._receiver(target) for target in receivers}) == 1 for _, receivers in pairs):
            yield t.Assign(tuple([self._target(target) for target in targets]), self._value(targets[0], value))
            return
        # One value goes to targets of several types.
        kept = [self._temporary(self.type(item)) for item, _ in pairs]
        yield from (t.Assign((name,), self.expr(item)) for name, (item, _) in zip(kept, pairs, strict=True))
        for n, target in stores(pairs):
            yield t.Assign(
                (self._target(target),), self.convert(kept[n], self.type(pairs[n][0]), self._receiver(target))
            )

    def _receiver(self, target: t.Expr) -> Type:
        return self.instance.locals[target.name] if isinstance(target, t.Name) else self.type(target)

    def _target(self, target: t.Expr) -> t.Expr:
        if isinstance(target, t.TupleOf):
            return t.TupleOf(tuple([self._target(element) for element in target.elements]))
        return t.Name(self.scope.name(target.name)) if isinstance(target, t.Name) else self.expr(target)

    def _value(self, target: t.Expr, value: t.Expr) -> t.Expr:
        if isinstance(target, t.TupleOf) and isinstance(value, t.TupleOf):
            return t.TupleOf(tuple([self._value(*pair) for pair in zip(target.elements, value.elements, strict=True)]))
        return self.converted(value, self._receiver(target))

    def _update(self, statement: t.AugAssign) -> Iterator[t.Stmt]:
        """Writes `x op= y`, kept in that form where no cast is needed, as a compiler may have other code for it."""
        op, dtype = statement.op, self._receiver(statement.target)
        result = self.instance.operator_types[id(statement)]
        place, right = self._target(statement.target), self.right_operand(op, statement.value, result)
        if result is dtype and (isinstance(place, t.Index) or self.idiom.keeps_type(op, result)):
            yield t.AugAssign(place, op, right)
            return
        if isinstance(place, t.Index) and has_effects(statement):
            parts = (place.array, *place.indices)
            kinds = [self.type(typing.cast(t.Expr, part)) for part in t.children(statement.target)]
            array, *indices = kept = [self._temporary(INT64 if kind is BOOL else kind) for kind in kinds]
            yield from (t.Assign((name,), part) for name, part in zip(kept, parts, strict=True))
            place = t.Index(array, tuple(indices))
        new = self.narrowed(op, t.Binary(op, self.convert(place, dtype, result), right), result)
        yield t.Assign((place,), self.convert(new, result, dtype))
