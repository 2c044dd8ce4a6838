"""The typing of statements."""

from __future__ import annotations

from collections.abc import Sequence

from .. import tree as t
from ..dtypes import INT64, ArrayType, DType, Type, array_of
from ..errors import KernelError, located
from .expressions import ExpressionChecker, Globals
from .instances import Instance, receiver_dtype


def element_for(instance: Instance, targets: Sequence[t.Expr]) -> DType | None:
    """The element type of a local array that is assigned to these targets, if one of them has a type."""
    names = (target.name for target in targets if isinstance(target, t.Name))
    return next(filter(None, (receiver_dtype(instance.known_type(name)) for name in names)), None)


def unpack(targets: Sequence[t.Expr], value: t.Expr) -> list[tuple[t.Expr, list[t.Expr]]]:
    """Each value of an assignment in the order of evaluation, with the targets that receive it."""
    if not isinstance(value, t.TupleOf):
        if any(isinstance(target, t.TupleOf) for target in targets):
            raise KernelError("PP900", "a tuple assignment needs a tuple display on its right")
        return [(value, list(targets))]
    tuples = [target.elements for target in targets if isinstance(target, t.TupleOf)]
    if len(tuples) < len(targets):
        raise KernelError("PP900", "a tuple cannot be kept in a variable")
    if any(len(elements) != len(value.elements) for elements in tuples):
        raise KernelError("PP100", "the two sides of this assignment differ in length")
    return [pair for n, item in enumerate(value.elements) for pair in unpack([each[n] for each in tuples], item)]


def stores(pairs: Sequence[tuple[t.Expr, list[t.Expr]]]) -> list[tuple[int, t.Expr]]:
    """For what `unpack` gave: each target in the order of assignment, with the number of its value."""
    return [
        (n, targets[link]) for link in range(len(pairs[0][1]) if pairs else 0) for n, (_, targets) in enumerate(pairs)
    ]


class StatementChecker(ExpressionChecker):
    def __init__(self, program: Globals, instance: Instance, function: t.Function) -> None:
        super().__init__(program, instance)
        self.function = function

    def block(self, block: t.Block) -> None:
        for statement in block:
            with located(self.function.file, statement.line):
                self._statement(statement)

    def _statement(self, statement: t.Stmt) -> None:
        match statement:
            case t.Assign(targets, value):
                pairs = unpack(targets, value)
                types = [self.value(item, element_for(self.instance, receivers)) for item, receivers in pairs]
                for n, target in stores(pairs):
                    self._store(target, types[n])
            case t.Declare(name, annotated, value) if value is not None:
                self.assign(name, self.value(value, receiver_dtype(annotated)))
            case t.AugAssign(target, op, value):
                result = self.instance.operator_types[id(statement)] = self.binary(op, target, value)
                self._store(target, result)
            case t.If(test, body, orelse) | t.While(test, body, orelse):
                self.truth(test)
                self.block(body + orelse)
            case t.ForRange(name, args, body, orelse):
                self._range(name, args)
                self.block(body + orelse)
            case t.ForEach(name, array, body, orelse):
                dtype, rank = self.array(array)
                self.assign(name, dtype if rank == 1 else array_of(dtype, rank - 1))
                self.block(body + orelse)
            case t.Return(value):
                self._return(value)
            case t.Assert(test):
                self.truth(test)
            case t.Evaluate(value):
                self.expr(value)
            case t.Print(args):
                self.need_builtin("print")
                self.instance.needs_a_launch = True
                for arg in args:
                    if isinstance(arg, t.Expr):
                        self.scalar(arg)

    def _store(self, target: t.Expr, source: Type) -> None:
        if isinstance(target, t.Name):
            self.assign(target.name, source)
            return
        if isinstance(target, t.Slice):
            raise KernelError("PP900", "a slice cannot be assigned to: store each element")
        if not isinstance(target, t.Index):
            raise KernelError("PP900", "only a name or an array's element can be assigned to")
        element = self.value(target)
        if isinstance(element, ArrayType):
            raise KernelError("PP300", "a store needs an index for every axis")
        self.convert(source, element)

    def _range(self, name: str, args: tuple[t.Expr, ...]) -> None:
        self.need_builtin("range")
        if not 1 <= len(args) <= 3:
            raise KernelError("PP108", f"range does not take {len(args)} arguments")
        for arg in args:
            self.convert(self.scalar(arg), INT64)
        if self.instance.known_type(name) not in (None, INT64):
            raise KernelError("PP107", f"{name} is the variable of a range loop, so its type must be Int64")
        self.assign(name, INT64)

    def _return(self, value: t.Expr | None) -> None:
        returns = self.function.returns
        if returns is None:
            if value is not None and self.expr(value) is not None:
                raise KernelError("PP100", f"{self.function.name} returns no value")
        elif value is None:
            raise KernelError("PP106", f"{self.function.name} must return a value")
        else:
            self.convert(self.value(value), returns)
