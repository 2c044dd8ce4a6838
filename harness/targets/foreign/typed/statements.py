"""Writes a function's body. Control flow is left as it is, for the compiler to give it its meaning."""

from __future__ import annotations

import typing
from collections.abc import Iterator

from .....oracles import tree as t
from .....oracles.checker.statements import stores, unpack
from .....oracles.dtypes import INT64, ArrayType, DType, Type
from .....oracles.printer import print_expression as text
from .expressions import ExpressionWriter, has_effects

INDENT = "    "


class BodyWriter(ExpressionWriter):
    def block(self, block: t.Block, opening: tuple[str, ...] = ()) -> list[str]:
        lines = [*opening, *(line for statement in block for line in self._statement(statement))]
        return [INDENT + line for line in lines or ["pass"]]

    def _statement(self, statement: t.Stmt) -> Iterator[str]:
        match statement:
            case t.If() | t.While() | t.ForRange() | t.ForEach():
                yield from self._compound(statement)
            case t.Assign(targets, value):
                yield from self._assign(targets, value)
            case t.Declare(name, _, value) if value:
                yield from self._assign((t.Name(name),), value)
            case t.AugAssign():
                yield from self._update(statement)
            case t.Return(value):
                yield from self._return(value)
            case t.Assert(test):
                # A release build may drop an assert, with all that it does.
                yield ("" if has_effects(test) else "assert ") + text(self.truth(test))
            case t.Evaluate(value):
                yield text(self.expr(value))
            case t.Break() | t.Continue():
                yield type(statement).__name__.lower()

    def _compound(self, statement: t.If | t.While | t.ForRange | t.ForEach) -> Iterator[str]:
        opening = ()
        match statement:
            case t.If(test) | t.While(test):
                yield f"{type(statement).__name__.lower()} {text(self.truth(test))}:"
            case t.ForRange(name, args):
                bounds = ", ".join([text(self.converted(arg, INT64)) for arg in args])
                yield f"for {self.scope.name(name)} in range({bounds}):"
            case t.ForEach(name, array):
                variable, wanted = self.scope.name(name), self.instance.locals[name]
                element = typing.cast(ArrayType, self.type(array)).dtype
                if isinstance(wanted, DType) and wanted is not element:
                    item = self.scope.fresh("t")
                    variable, opening = item, (f"{variable} = {text(self.convert(t.Name(item), element, wanted))}",)
                yield f"for {variable} in {text(self.expr(array))}:"
        yield from self.block(statement.body, opening)
        rest = statement.orelse
        while isinstance(statement, t.If) and len(rest) == 1 and isinstance(rest[0], t.If):
            yield f"elif {text(self.truth(rest[0].test))}:"
            yield from self.block(rest[0].body)
            rest = rest[0].orelse
        if rest:
            yield "else:"
            yield from self.block(rest)

    def _return(self, value: t.Expr | None) -> Iterator[str]:
        returns = typing.cast(t.Function, self.instance.function).returns
        if value and returns:
            yield f"return {text(self.converted(value, returns))}"
            return
        if value:
            yield text(self.expr(value))
        yield "return"

    def _assign(self, targets: tuple[t.Expr, ...], value: t.Expr) -> Iterator[str]:
        pairs = unpack(targets, value)
        if all(len({self._receiver(target) for target in receivers}) == 1 for _, receivers in pairs):
            sides = [self._target(target) for target in targets] + [self._value(targets[0], value)]
            yield " = ".join(text(side)[1:-1] if isinstance(side, t.TupleOf) else text(side) for side in sides)
            return
        # One value goes to targets of several types.
        kept = [t.Name(self.scope.fresh("t")) for _ in pairs]
        for name, (item, _) in zip(kept, pairs, strict=True):
            yield f"{name.name} = {text(self.expr(item))}"
        for n, target in stores(pairs):
            converted = self.convert(kept[n], self.type(pairs[n][0]), self._receiver(target))
            yield f"{text(self._target(target))} = {text(converted)}"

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

    def _update(self, statement: t.AugAssign) -> Iterator[str]:
        """Writes `x op= y`, kept in that form where no cast is needed, as a compiler may have other code for it."""
        op, dtype = statement.op, self._receiver(statement.target)
        result = self.instance.operator_types[id(statement)]
        place, right = self._target(statement.target), self.right_operand(op, statement.value, result)
        if result is dtype and (isinstance(place, t.Index) or self.idiom.keeps_type(op, result)):
            yield f"{text(place)} {op}= {text(right)}"
            return
        if isinstance(place, t.Index) and has_effects(statement):
            parts = (place.array, *place.indices)
            array, *indices = kept = [t.Name(self.scope.fresh("t")) for _ in parts]
            yield from (f"{name.name} = {text(part)}" for name, part in zip(kept, parts, strict=True))
            place = t.Index(array, tuple(indices))
        new = self.narrowed(op, t.Binary(op, self.convert(place, dtype, result), right), result)
        yield f"{text(place)} = {text(self.convert(new, result, dtype))}"
